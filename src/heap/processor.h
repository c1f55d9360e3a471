/* What the engine must know of the processor, and of the C libraries' layouts there. */
#pragma once

#include <glib.h>

#include "link/trace/tracee.h"

struct processor {
	const char *attach_refusal; /* NULL where a running process can be recorded */
	/*
	 * A thread's descriptor has a word that holds its own address. That lies at most
	 * `descriptor_below` under the thread pointer, and what matters of the descriptor lies
	 * within `descriptor_size` from there.
	 */
	uint64_t descriptor_below;
	uint64_t descriptor_size;
	bool has_storage_above;	     /* thread-local variables lie above the thread pointer */
	uint32_t storage_relocation; /* puts a variable's distance from that pointer into a table */
	uint64_t address_mask;	     /* the bits of a pointer that are no tag */
	/* The kernel leaves a word in each ucontext_t whose masked bits are `mark`. */
	size_t mark_offset;
	uint64_t mark_mask;
	uint64_t mark;
	bool marks_all_contexts; /* getcontext() and swapcontext() do so too */
};

extern const struct processor processor;

/* Appends the words of its vector registers: all, or those that a call leaves unchanged. */
void processor_read_vectors(const struct tracee *thread, bool is_at_call, GArray *words);
