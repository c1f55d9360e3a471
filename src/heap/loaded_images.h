/* The program and its libraries, as the ELF headers in a process's memory describe them. */
#pragma once

#include "heap/search_space.h"

struct loaded_images {
	/* Of struct target_range. */
	GArray *variables;   /* without the agent's and those of an allocator's library */
	GArray *initialized; /* the part of them that comes from a file */
	GArray *allocator_variables;
	/* From a thread pointer to an allocator's storage, which has words that look like pointers.
	 */
	GArray *allocator_storages;
	uint64_t storage_size; /* at most this lies beside a thread pointer */
	bool has_musl_loader;  /* which is the C library too */
};

void loaded_images_init(struct loaded_images *images, const struct search_space *space,
			const struct agent_process *process);
void loaded_images_deinit(struct loaded_images *images);
