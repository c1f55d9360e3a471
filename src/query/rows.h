/* The rows of a report. Flat lists, trees and lists of callers differ only in how they are made. */
#pragma once

#include "query/groups.h"
#include "query/rss.h"
#include "query/summary.h"

enum row_role {
	ROW_PLAIN,
	ROW_CALLER,  /* costs are the subject's when called from this row's group */
	ROW_SUBJECT, /* the function whose callers were asked for */
	ROW_CALLEE,  /* costs are this group's when called from the subject */
};

struct cost_row {
	uint32_t group;
	uint32_t depth;	  /* in a tree, from 1 */
	uint32_t subject; /* the group that a caller or callee belongs to */
	uint8_t role;
	bool self_unknown;
	bool recursive; /* some of its calls are, and they add nothing to the total */
	int64_t self;
	int64_t total;
	int64_t calls;
	int64_t rss_growth;
	const char *via; /* see vias.h: the function that has the most of `self`, or NULL */
	int64_t via_cost;
};

enum view {
	VIEW_FLAT,
	VIEW_TREE,
	VIEW_CALLERS,
};

struct rows {
	enum view view;
	struct groups *groups;
	struct summary summary;
	int64_t *stack_costs;
	GArray *list;	      /* of struct cost_row */
	size_t hidden;	      /* left out by limits */
	int64_t sourceless;   /* by file or line: the self cost in user code that has none */
	struct rss_span *rss; /* by process; NULL unless rows_add_rss() found any */
	bool has_calls;
	bool upper_bounds; /* call arcs could not give every total exactly */
};

enum row_order {
	ORDER_SELF,
	ORDER_TOTAL,
	ORDER_CALLS,
	ORDER_NAME,
	ORDER_RSS_GROWTH,
};

/* Which rows to keep, and in what order. All zero keeps all. */
struct row_limits {
	enum row_order order;
	int64_t whole;	   /* what shares are of; a view uses its own */
	double min_share;  /* of the total cost if that is the order, else of the self cost */
	double cumulative; /* no more rows once those kept add up to this share */
	size_t max_count;
};

/* Whether rows_prepare() would change the profile. */
bool rows_need_estimate(const struct query *query, enum view view, enum grouping by);

/*
 * Turns the profile's call arcs into estimated stacks unless they can give the view exactly. Each
 * view does so itself.
 */
void rows_prepare(struct query *query, enum view view, enum grouping by);

struct rows *rows_flat(struct query *query, enum grouping by, GError **error);
struct rows *rows_tree(struct query *query, enum grouping by, const struct row_limits *limits,
		       GError **error);

/* `name` is matched as in names.h; NULL picks every function. */
struct rows *rows_callers(struct query *query, enum grouping by, const char *name,
			  const struct row_limits *limits, GError **error);

/* For a flat view by process. `with_idle` adds the processes that have readings but no cost. */
void rows_add_rss(struct rows *rows, const struct query *query, bool with_idle);

/* NULL if the row is of no process with readings. */
const struct rss_span *rows_find_rss(const struct rows *rows, const struct cost_row *row);

/* Sorts and limits the rows of a flat view. */
void rows_limit(struct rows *rows, const struct row_limits *limits);

void rows_free(struct rows *rows);
AUTO_DEFINE(rows)

static inline struct cost_row *rows_get(const struct rows *rows, size_t index)
{
	return &g_array_index(rows->list, struct cost_row, index);
}

/* For the views themselves. */
struct rows *rows_new(struct query *query, enum view view, enum grouping by);

/* Sorts and limits `list`, and returns how many rows it dropped. */
size_t rows_limit_list(GArray *list, const struct groups *groups, const struct row_limits *limits);

int rows_compare(const struct cost_row *a, const struct cost_row *b, const struct groups *groups,
		 enum row_order order);
