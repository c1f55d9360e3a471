#include "record/stack_copy.h"

static bool read_from_other_piece(struct memory_view *view, uint64_t address, uint64_t *word)
{
	/* Unwinding moves upwards, so the search starts where the last one ended. */
	struct stack_copy *copy = (struct stack_copy *)view;
	for (size_t tried = 0; tried < copy->piece_count; tried++) {
		size_t position = (copy->current + tried) % copy->piece_count;
		const struct stack_piece *piece = &copy->pieces[position];
		if (address - piece->address >= piece->size)
			continue;
		/* A frame's saved registers can lie in the piece before its return address. */
		copy->current = position ? position - 1 : 0;
		view->start = piece->address;
		view->size = piece->size;
		view->bytes = piece->bytes;
		return memory_read_inside(view, address, word);
	}
	return false;
}

struct stack_copy stack_copy_of(const struct stack_piece *pieces, size_t count,
				enum cut_reason reason_if_short)
{
	return (struct stack_copy){
		.view.read_outside = read_from_other_piece,
		.pieces = pieces,
		.piece_count = count,
		.reason_if_short = reason_if_short,
	};
}
