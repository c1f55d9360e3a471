/* Evaluates the DWARF expressions of call-frame information, in bounded time and space. */
#pragma once

#include "unwind/architecture.h"
#include "unwind/cursor.h"
#include "unwind/memory.h"

/* `first`, unless it is NULL, is pushed before the expression runs. */
enum unwind_status expression_evaluate(struct cursor expression, const uint64_t *first,
				       const struct registers *registers,
				       struct memory_view *memory, uint64_t *result);
