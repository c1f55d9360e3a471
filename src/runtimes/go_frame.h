/* How Go's compiler lays out a frame on the host's processor. */
#pragma once

#include "unwind/rule.h"

/* `size` is how far `function` has moved the stack pointer, as Go's table tells. */
struct unwind_rule go_frame_rule(const char *function, int32_t size);
