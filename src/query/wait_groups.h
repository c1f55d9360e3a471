/* Waits by their kind or by their lock, each group with where it waited and who made it wait. */
#pragma once

#include "query/wait_table.h"

struct wait_group {
	enum wait_kind kind;
	/* Of a lock. Text lasts as long as the profile. */
	const char *futex;   /* its variable or address; empty for a lock that has neither */
	const char *way;     /* in that case, the function through which threads wait for it */
	const char *process; /* the name of those that wait */

	int64_t total;
	int64_t longest; /* 0 if unknown */
	uint32_t thread_count;
	GArray *waiters; /* of struct origin, as is the next */
	GArray *causes;
};

/* Of struct wait_group. Kinds that hold work up come before those that may be idleness. */
GArray *wait_groups_by_kind(const struct wait_table *table, size_t origin_count);

/* Of struct wait_group, the longest total first. */
GArray *wait_groups_by_lock(const struct profile *profile, const struct wait_table *table,
			    size_t origin_count);

static inline const struct wait_group *wait_groups_at(const GArray *groups, size_t index)
{
	return &g_array_index(groups, struct wait_group, index);
}

/* A thread that waits in any other way may just have nothing to do. */
static inline bool wait_kind_holds_up(enum wait_kind kind)
{
	return kind == WAIT_LOCK || kind == WAIT_DISK || kind == WAIT_CPU;
}
