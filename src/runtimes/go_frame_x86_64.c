#include "runtimes/go_frame.h"

struct unwind_rule go_frame_rule(const char *function, int32_t size)
{
	return (struct unwind_rule){ .kind = RULE_PLAIN,
				     .cfa_register = REGISTER_SP,
				     .cfa_offset = size + WORD_SIZE };
}
