/*
 * Works out an unwinding rule for code without call-frame information, such as hand-written
 * assembly, start-up files and some linkers' PLTs, by following its instructions to a return or,
 * where there is none, from the function's likely start.
 */
#pragma once

#include "symbols/image_file.h"
#include "unwind/rule.h"

/* `is_return` says that `address` follows a call. Gives RULE_NONE if no path tells. */
struct unwind_rule frame_guess(const struct image_file *file, uint64_t address, bool is_return);

/* Whether `address` lies in start-up code that leads straight from the entry point to a call. */
bool frame_guess_is_start_up(const struct image_file *file, uint64_t address, bool is_return);

/* How far a function's stack pointer lies below its frame pointer. */
struct frame_extent {
	uint32_t below_pointer;
	bool is_exact; /* otherwise it is at least that far */
};

/* `start` and `end` are the function's bounds, or 0 if they are unknown. */
struct frame_extent frame_guess_extent(const struct image_file *file, uint64_t start, uint64_t end,
				       uint64_t address, bool is_return);
