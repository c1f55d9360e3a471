/*
 * A return address's site in one word, for the usual frames, which need only two registers. The
 * processor's header gives union site_step, with `word`, `site`, `kind` and `cfa_words`, and:
 * - site_step_return_slot() and site_step_fp_slot(), in words from the CFA. The second is the
 *   lower, or 0 if the frame pointer is unchanged;
 * - site_step_pack(), which takes the numbers from a plain rule, and fails if they do not fit.
 */
#pragma once

enum step_kind {
	STEP_FROM_SP = 1,
	STEP_FROM_FP,
	STEP_ENTRY,
	STEP_OTHER, /* needs all registers, or ends the stack short */
};

#if defined(__x86_64__)
#include "injected/agent/site_step_x86_64.h"
#elif defined(__aarch64__)
#include "injected/agent/site_step_aarch64.h"
#endif
