#include <string.h>

#include "runtimes/go_frame.h"

/* The runtime feigns a call of these from wherever a signal came, and first makes room for x30. */
#define FEIGNED_CALL_SIZE 16

static bool is_called_from_signal(const char *function)
{
	return !strcmp(function, "runtime.asyncPreempt") || !strcmp(function, "runtime.sigpanic");
}

/*
 * The instruction that makes a frame also stores x30 at its bottom, or follows one that does. x29
 * points just below that, where its last value is kept.
 */
struct unwind_rule go_frame_rule(const char *function, int32_t size)
{
	int32_t extra = is_called_from_signal(function) ? FEIGNED_CALL_SIZE : 0;
	if (size / WORD_SIZE > -(SAVED_SLOT_MIN + 1) - extra / WORD_SIZE)
		return UNWIND_FRAME_POINTER_RULE;
	struct unwind_rule rule = { .kind = RULE_PLAIN,
				    .cfa_register = REGISTER_SP,
				    .cfa_offset = size + extra };
	if (size) {
		rule.saved[CALLEE_SAVED_LR] = (saved_slot)(-rule.cfa_offset / WORD_SIZE);
		rule.saved[CALLEE_SAVED_FP] = (saved_slot)(rule.saved[CALLEE_SAVED_LR] - 1);
	}
	return rule;
}
