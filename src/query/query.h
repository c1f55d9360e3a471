/*
 * A question put to a profile: which metric, and which samples count. Reports, comparisons and
 * exporters all read a profile through one.
 */
#pragma once

#include "query/moment.h"
#include "text/quantity.h"

/* A share or a number of the calls of each name. */
struct slowest {
	const char *text; /* as typed; NULL for all calls */
	double share;
	int64_t count; /* 0 if it is a share */
};

/* A sample must pass each part, and passes a list by matching any entry. All zero keeps all. */
struct filter {
	GArray *pids; /* of struct number_range, as are the next two */
	GArray *tids;
	GArray *cpus;
	char **processes; /* globs */
	char **threads;	  /* globs */
	char **images;	  /* globs, for the name or path of the image that was running */
	char **focus;	  /* names or regular expressions, for any function on the stack */
	char **exclude;
	gboolean shows_own; /* as query_show_own() */
	struct moment since;
	struct moment until;
	char **spans; /* globs */
	struct slowest slowest;
	bool ignores_span_weights; /* the result keeps them, for its own readers to apply */
};

struct query {
	struct profile *profile;
	uint32_t metric;	     /* never 0 */
	bool estimated;		     /* estimate_stacks() made up stacks from call arcs */
	bool has_estimated_lines;    /* it shared out the costs of a count's contexts among lines */
	bool has_estimated_inlining; /* and among the calls that are inlined in their functions */
	bool lacks_call_sites;	     /* its stacks tell which function called, but not from where */

	/* The rest is the filter, ready for use. A NULL array keeps everything. */
	int64_t since; /* the first microsecond that counts */
	int64_t until; /* the first that does not */
	uint32_t since_mark;
	uint32_t until_mark;
	bool *kept_threads;
	char **process_globs; /* for processes that are known only as gaps */
	bool *kept_cpus;
	bool *kept_images;
	uint8_t *function_matches; /* enum stack_match bits */
	uint32_t function_count;
	uint8_t wanted_matches;
	bool shows_own;
	struct span_choice *spans;
	struct span_cover *cover; /* of those spans, or of query_narrow_spans() */
};

/* `metric` is a name, or NULL for the default. `filter` may be NULL. `profile` must outlive it. */
struct query *query_new(struct profile *profile, const char *metric, const struct filter *filter,
			GError **error);
void query_free(struct query *query);
AUTO_DEFINE(query)

/* Keeps everything, has the first metric, and needs no freeing. */
static inline struct query query_of_all(struct profile *profile)
{
	return (struct query){
		.profile = profile, .metric = 1, .since = INT64_MIN, .until = INT64_MAX
	};
}

static inline enum metric_rule query_rule(const struct query *query)
{
	return profile_metric(query->profile, query->metric)->rule;
}

#define QUERY_MAX_FOCUSES 7

/* By thread: whether it passes the ids and names of `filter`. NULL if that has none. */
bool *query_find_threads(const struct profile *profile, const struct filter *filter);

/* These keep only what also passes. The arrays are by thread or by function. */
void query_narrow_threads(struct query *query, const bool *threads);
bool query_narrow_focus(struct query *query, const bool *functions, GError **error);
void query_narrow_exclude(struct query *query, const bool *functions);

/* `ids` holds some of span_choice_kept_ids(). Each then stands for its own call alone. */
void query_narrow_spans(struct query *query, const GArray *ids);

/* Keeps only what is also within these microseconds, as in struct query. */
void query_narrow_time(struct query *query, int64_t since, int64_t until);

/* From now on its scans give each stack without the frames that are not own: see own_stacks.h. */
void query_show_own(struct query *query);

/* A copy that needs no freeing. */
static inline struct query query_with_whole_stacks(const struct query *query)
{
	struct query whole = *query;
	whole.shows_own = false;
	return whole;
}

bool query_filters_time(const struct query *query);

/* Whether costs are the changes of a level between two moments, and so may be negative. */
static inline bool query_is_growth(const struct query *query)
{
	return query_rule(query) == METRIC_LEVEL && query->since != INT64_MIN;
}

/* Whether it looks at the code on a sample's stack, which call arcs cannot answer exactly. */
bool query_filters_stacks(const struct query *query);

bool query_filters_anything(const struct query *query);
void query_drop_filter(struct query *query);

bool query_keeps_thread(const struct query *query, uint32_t thread);

/* How often a sample counts, as far as the query's spans go: 0 outside them. */
int64_t query_count_at(const struct query *query, uint32_t thread, int64_t time);

/* For arcs and jumps, which have no CPU and no stack. */
bool query_keeps_event(const struct query *query, uint32_t thread, int64_t time);
bool query_keeps_arc(const struct query *query, uint32_t arc);

/* The gaps that bear on the processes and the time that it keeps, as from gaps_list(). */
GArray *query_gaps(const struct query *query);
GArray *query_describe_gaps(const struct query *query); /* through gaps_describe() */

/* Whether each stack passes the filter, by id; NULL if all do. The caller frees it. */
bool *query_kept_stacks(const struct query *query);

/* Whether a thread's run has call arcs in place of stacks. */
bool query_thread_has_arcs(const struct query *query, uint32_t thread);

enum call_data {
	CALLS_AS_STACKS,
	CALLS_AS_ARCS,
	CALLS_MIXED, /* merged runs of both kinds */
};

enum call_data query_call_data(const struct query *query);
