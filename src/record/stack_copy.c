#include "record/stack_copy.h"

#include <string.h>

/* Reading moves upwards, so the search starts where the last one ended. */
static const struct stack_piece *find_piece(struct stack_copy *copy, uint64_t address)
{
	for (size_t tried = 0; tried < copy->piece_count; tried++) {
		size_t position = (copy->current + tried) % copy->piece_count;
		const struct stack_piece *piece = &copy->pieces[position];
		if (address - piece->address >= piece->size)
			continue;
		/* A frame's saved registers can lie in the piece before its return address. */
		copy->current = position ? position - 1 : 0;
		return piece;
	}
	return NULL;
}

static bool read_from_other_piece(struct memory_view *view, uint64_t address, uint64_t *word)
{
	const struct stack_piece *piece = find_piece((struct stack_copy *)view, address);
	if (!piece)
		return false;
	view->start = piece->address;
	view->size = piece->size;
	view->bytes = piece->bytes;
	return memory_read_inside(view, address, word);
}

bool stack_copy_read(struct stack_copy *copy, uint64_t address, void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		const struct stack_piece *piece = find_piece(copy, address + done);
		if (!piece)
			return false;
		size_t offset = address + done - piece->address;
		size_t count = MIN(size - done, piece->size - offset);
		memcpy((uint8_t *)bytes + done, piece->bytes + offset, count);
		done += count;
	}
	return true;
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
