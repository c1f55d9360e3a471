/* An inlined call passes no probe. Only DWARF tells that there are such. */
#pragma once

#include "spans/function_match.h"
#include "symbols/image_file.h"

/* Whether another function has a copy of it. Gives up at `deadline`, a monotonic time. */
bool inlined_calls_exist(const struct image_file *file, const struct function_pattern *pattern,
			 int64_t deadline);
