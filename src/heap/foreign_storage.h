/*
 * The thread-local variables that are not the program's: those of an allocator's library and of the
 * agent. They look like pointers to blocks, as when jemalloc notes the gigabyte that one lies in.
 */
#pragma once

#include "link/agent_process.h"

struct foreign_storage {
	/* Of struct target_range, in order. Adding a thread pointer to them gives addresses. */
	GArray *offsets;
	bool has_allocator; /* another than the C library's */
};

/* A library is foreign if the agent has not listed its global variables as roots. */
void foreign_storage_init(struct foreign_storage *storage, const struct agent_process *process);
void foreign_storage_deinit(struct foreign_storage *storage);
