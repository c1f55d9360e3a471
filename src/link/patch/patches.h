/* Writes the patches of injected/agent/patch_layout.h into a process, and takes them out again. */
#pragma once

#include "link/patch/patch_plans.h"
#include "link/trace/frozen_threads.h"

struct patches {
	pid_t pid;
	int memory;
	uint64_t table_address;
	struct patch_table table; /* our copy */
};

/* Fails with errno. Needs a deinit either way. */
bool patches_init(struct patches *patches, pid_t pid, uint64_t table_address);
void patches_deinit(struct patches *patches);

bool patches_are_applied(const struct patches *patches, uint64_t area);

/* An area from earlier that holds the very code that the plan needs, or 0. */
uint64_t patches_find_area(const struct patches *patches, const struct patch_plan *plan);

/* Free addresses within reach of the plan's code, or 0. */
uint64_t patches_place_area(const struct patches *patches, const struct patch_plan *plan);
size_t patches_area_size(const struct patch_plan *plan);

/* Fills a new area. Fails if it is out of reach or cannot be written. */
bool patches_fill_area(struct patches *patches, const struct patch_plan *plan, uint64_t area);

/*
 * Writes the jumps. `threads` are all of the process's, or NULL if none can be in this code yet.
 * Returns the name of a function that was left as it is, since its code is not that of its file.
 */
const char *patches_apply(const struct patches *patches, const struct patch_plan *plan,
			  uint64_t area, const struct frozen_threads *threads);

/* With all threads stopped. Puts the agent's hooks into the tables of Python's allocators. */
void patches_swap(struct patches *patches, const uint64_t tables[SWAPPED_TABLES]);

/* With all threads stopped. Returns whether all code is as it was. */
bool patches_undo(const struct patches *patches);
