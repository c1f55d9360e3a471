/* Compares two profiles by their absolute costs, in all and row by row. */
#pragma once

#include "query/rows.h"
#include "query/summary.h"

struct change {
	int64_t old;
	int64_t new;
	double noise; /* how far apart chance alone may put them; 0 for exact counts */
};

static inline int64_t change_amount(const struct change *change)
{
	int64_t amount = change->new;
	cost_subtract(&amount, change->old);
	return amount;
}

static inline double change_size(const struct change *change)
{
	return __builtin_fabs((double)change_amount(change));
}

static inline bool change_is_noise(const struct change *change)
{
	return change->noise > 0 && change_size(change) <= change->noise;
}

struct diff_row {
	const struct group *old; /* NULL if it appeared */
	const struct group *new; /* NULL if it went */
	struct change self;
	struct change total;
	struct change calls;
	const struct cost_row *costs; /* on the side that has the larger self cost, for its via */
};

static inline const struct group *diff_row_group(const struct diff_row *row)
{
	return row->new ? row->new : row->old;
}

struct diff_side {
	struct query *query;
	struct summary summary;
	struct rows *rows;
	bool has_untyped_gap; /* see shortfall.h */
};

/* Where each side is several runs, costs are means, and the whole's noise is a confidence interval.
 */
struct repeats {
	size_t count;	    /* of each side's runs; 0 unless they were repeated */
	const int64_t *old; /* the total of each run, in the order of the pairs; not owned */
	const int64_t *new;
	bool from_kernel;     /* the totals are the kernel's CPU times, not sums of samples */
	bool is_count;	      /* they are exact, and vary only because the program does */
	bool rows_are_of_one; /* the profiles hold one of the runs, and not the sum of all */
};

struct diff {
	struct diff_side old;
	struct diff_side new;
	struct change whole;
	struct repeats repeats;
	double jitter;	/* the part of a cost that is put down to the machine */
	bool same_work; /* the builds, the arguments and the shares are the same */
	bool is_scaled; /* the new side's costs are scaled to the time that the old one recorded */
	GArray *rows;	/* of struct diff_row */
	size_t hidden;	/* changed rows that limits left out */
};

/* How many runs are added up in a side's summary. */
static inline int64_t diff_runs_summed(const struct diff *diff)
{
	bool adds = diff->repeats.count && !diff->repeats.rows_are_of_one &&
		    query_rule(diff->new.query) != METRIC_MAXIMUM;
	return adds ? (int64_t)diff->repeats.count : 1;
}

/* Otherwise no change can be below -100%. */
static inline bool diff_may_be_negative(const struct diff *diff)
{
	return query_is_growth(diff->new.query) || diff->whole.old < 0 || diff->whole.new < 0;
}

#define DIFF_CHOOSE_JITTER (-1)

/* Fails if the queries measure unlike things. Their profiles should be aligned: see align.h. */
struct diff *diff_new(struct query *old, struct query *new, enum grouping by, double jitter,
		      GError **error);
void diff_free(struct diff *diff);
AUTO_DEFINE(diff)

/*
 * The same comparison for the own functions that changed most, where libraries have most of the
 * cost; or else NULL. `queries` has room for its two. Call arcs become estimated stacks.
 */
struct diff *diff_of_own_code(const struct diff *diff, struct query *queries);

/* Sorts by the size of the change. Shares are of the larger whole; `cumulative` is not used. */
void diff_limit(struct diff *diff, const struct row_limits *limits, bool keep_unchanged);
