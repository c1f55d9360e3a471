/* What each single run of tally compare gave: its total under the user's filters, and its gaps. */
#pragma once

#include "cli/compare/sides.h"
#include "query/diff/diff.h"

struct side_history {
	GArray *totals; /* of int64_t, by pair */
	GArray *gaps;	/* of struct run_gap */
};

struct compare_history {
	const struct compare_runner *runner;
	struct selection *selection;
	struct side_history sides[SIDE_COUNT];
	size_t first;	     /* the pairs before this one only warmed up */
	bool uses_marks;     /* which have another time in each run, so runs cannot be merged */
	bool is_whole_cpu;   /* the totals are of all CPU time, which the kernel also knows */
	bool has_children;   /* some run had several processes */
	GStringChunk *texts; /* of the gaps */
};

void compare_history_init(struct compare_history *history, const struct compare_runner *runner,
			  struct selection *selection);
void compare_history_deinit(struct compare_history *history);

/* Reads the pairs that the runner has added. No compare_sides may be open. */
bool compare_history_update(struct compare_history *history, GError **error);

/* The totals of the pairs that count, from the best source. Valid until the next run. */
struct repeats compare_history_repeats(const struct compare_history *history);

/* Adds to a profile of the `shown` pairs what only the side's other runs lacked. */
void compare_history_add_gaps(const struct compare_history *history, enum side side,
			      struct pair_range shown, struct profile *profile);
