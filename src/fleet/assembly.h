/* Makes a profile of a store's rows, which come in this order: sums, stacks, locations. */
#pragma once

#include "fleet/traces.h"

/* More samples than this that `samples` does not count are merged, which overstates their noise. */
#define ASSEMBLY_MAX_SAMPLES 4000000

struct assembly {
	struct profile *profile;
	size_t metric_count;
	const char *row_label; /* or NULL */
	struct table sums;
	struct table stacks;	/* each starts with its hash */
	struct table locations; /* as does each of these */
	struct table threads;
	struct table processes;
	uint32_t runs[TRACE_RUN_FLAGS + 1]; /* by flags */
};

/* `profile` has its metrics, and no run yet. */
void assembly_init(struct assembly *assembly, struct profile *profile);
void assembly_deinit(struct assembly *assembly);

/*
 * A stack's hash, a value for each metric, the count of struct sum, and the value of `row_label` if
 * there is one. Repeats add up.
 */
void assembly_take_sum(struct assembly *assembly, struct cursor *row);

/* The bytes of the row must last until the end. */
void assembly_take_stack(struct assembly *assembly, struct cursor *row);
void assembly_take_location(struct assembly *assembly, struct cursor *row);

/* Adds `run`, and a copy of it for each further way in which calls were recorded. */
void assembly_finish(struct assembly *assembly, struct run run);
