/* A copy of a thread's stack in pieces, with holes between them, as memory for the unwinder. */
#pragma once

#include <stddef.h>

#include "profile/model.h"
#include "unwind/memory.h"

struct stack_piece {
	uint64_t address;
	uint64_t size;
	const uint8_t *bytes;
};

struct stack_copy {
	struct memory_view view; /* comes first */
	const struct stack_piece *pieces;
	size_t piece_count;
	size_t current;
	enum cut_reason reason_if_short; /* why memory that the unwinder needs would be missing */
};

/* Fails unless the pieces hold all of it. */
bool stack_copy_read(struct stack_copy *copy, uint64_t address, void *bytes, size_t size);

struct stack_copy stack_copy_of(const struct stack_piece *pieces, size_t count,
				enum cut_reason reason_if_short);
