/* The part of site_step.h that is particular to x86-64. */
#pragma once

#include "unwind/rule.h"

#define STEP_CFA_BITS 21

union site_step {
	uint64_t word;
	struct {
		uint64_t site : 32;
		uint64_t cfa_words : STEP_CFA_BITS;
		uint64_t kind : 3;
		int64_t fp_slot : 8;
	};
};

static inline int64_t site_step_return_slot(union site_step step)
{
	return -1;
}

static inline int64_t site_step_fp_slot(union site_step step)
{
	return step.fp_slot;
}

static inline bool site_step_pack(union site_step *step, const struct unwind_rule *rule)
{
	if ((uint32_t)rule->cfa_offset / WORD_SIZE >> STEP_CFA_BITS)
		return false;
	step->cfa_words = rule->cfa_offset / WORD_SIZE;
	step->fp_slot = (int64_t)rule->saved[CALLEE_SAVED_FP];
	return true;
}
