#include "guessed_frames.h"

#include "symbols/frame_guess.h"

bool guess_frame(const struct image_file *file, uint64_t start, uint64_t end, uint64_t address,
		 bool is_return)
{
	frame_guess_is_start_up(file, address, is_return);
	frame_guess_extent(file, start, end, address, is_return);
	frame_guess_extent(file, 0, 0, address, is_return);
	struct unwind_rule rule = frame_guess(file, address, is_return);
	if (rule.kind != RULE_PLAIN)
		return false;
	g_assert_true(rule.cfa_register == REGISTER_SP || rule.cfa_register == REGISTER_FP);
	g_assert_cmpint(rule.cfa_offset, >=, CALL_PUSHED_SIZE);
	for (size_t i = 0; i < CALLEE_SAVED_COUNT; i++)
		g_assert_cmpint(rule.saved[i], <=, 0);
	return true;
}
