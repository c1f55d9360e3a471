/*
 * The unwinder's only way to the target's memory: a window of readable bytes, which its owner may
 * move on demand. It serves copied and live stacks alike.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct memory_view {
	uint64_t start; /* the target's address of bytes[0] */
	uint64_t size;
	const uint8_t *bytes;
	/* Reads a word that lies outside the window, and may move the window there. May be NULL. */
	bool (*read_outside)(struct memory_view *view, uint64_t address, uint64_t *word);
};

static inline bool memory_read_inside(const struct memory_view *view, uint64_t address,
				      uint64_t *word)
{
	uint64_t offset = address - view->start;
	if (offset >= view->size || view->size - offset < sizeof(*word))
		return false;
	__builtin_memcpy(word, view->bytes + offset, sizeof(*word));
	return true;
}

static inline bool memory_read(struct memory_view *view, uint64_t address, uint64_t *word)
{
	return memory_read_inside(view, address, word) ||
	       (view->read_outside && view->read_outside(view, address, word));
}

/* How an attempt to reach the calling frame ended. */
enum unwind_status {
	UNWIND_OK,
	UNWIND_END, /* there is no caller: this is where the thread started */
	UNWIND_UNREADABLE,
	UNWIND_MALFORMED,
};
