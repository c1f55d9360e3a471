/*
 * The part of site_step.h that is particular to AArch64. The return address can lie anywhere in a
 * frame, and compilers that save the frame pointer put it just below.
 */
#pragma once

#include "unwind/rule.h"

#define STEP_CFA_BITS 16

union site_step {
	uint64_t word;
	struct {
		uint64_t site : 28; /* more than the log can hold */
		uint64_t kind : 3;
		uint64_t saves_fp : 1;
		uint64_t cfa_words : STEP_CFA_BITS;
		int64_t return_slot : 16;
	};
};

static inline int64_t site_step_return_slot(union site_step step)
{
	return step.return_slot;
}

static inline int64_t site_step_fp_slot(union site_step step)
{
	return step.saves_fp ? step.return_slot - 1 : 0;
}

static inline bool site_step_pack(union site_step *step, const struct unwind_rule *rule)
{
	int return_slot = saved_return_slot(rule->saved);
	int fp_slot = rule->saved[CALLEE_SAVED_FP];
	if ((uint32_t)rule->cfa_offset / WORD_SIZE >> STEP_CFA_BITS || return_slot >= 0 ||
	    (fp_slot && fp_slot != return_slot - 1))
		return false;
	step->cfa_words = rule->cfa_offset / WORD_SIZE;
	step->return_slot = return_slot;
	step->saves_fp = fp_slot != 0;
	return true;
}
