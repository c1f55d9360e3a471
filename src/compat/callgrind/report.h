/* The text of callgrind_annotate: its header and functions, and then the annotated source. */
#pragma once

#include "compat/callgrind/costs.h"

#define CALLGRIND_RULE \
	"--------------------------------------------------------------------------------\n"

/* Events in some order. Each is an index into values. */
struct callgrind_events_list {
	size_t count;
	uint32_t indices[PROFILE_MAX_METRICS];
};

struct callgrind_report {
	const char *path;
	const struct query *query;
	const struct callgrind_costs *costs;
	GPtrArray *event_names; /* by index */
	struct callgrind_events_list recorded, shown, sorted;
	double thresholds[PROFILE_MAX_METRICS]; /* in percent, for each of `sorted` */
	bool shows_shares, shows_callers, shows_callees, annotates_all;
	int64_t context;
	GPtrArray *folders;
	char **named_sources;

	int widths[PROFILE_MAX_METRICS]; /* for each of `shown`, in the table being printed */
};

/* Prints all but the source. Adds the files of the listed functions to the set `files`. */
void callgrind_report_functions(struct callgrind_report *report, GHashTable *files);

/* Prints the named sources, and if asked for, `files`. Fails if a named one cannot be read. */
bool callgrind_report_sources(struct callgrind_report *report, GHashTable *files, GError **error);

/* A table is started, widened for each of its rows, and then printed. */
void callgrind_table_start(struct callgrind_report *report);
void callgrind_table_widen(struct callgrind_report *report, const int64_t *values);
void callgrind_table_print_heading(const struct callgrind_report *report);

/* Starts a line. `values` is NULL where there are none. */
void callgrind_table_print_values(const struct callgrind_report *report, const int64_t *values);

/* A whole table of one row. */
void callgrind_table_print_sum(struct callgrind_report *report, const int64_t *values,
			       const char *label);

/* A line for each struct callgrind_calls in `map`, the dearest first. */
void callgrind_table_print_calls(const struct callgrind_report *report, GHashTable *map,
				 const char *arrow, bool with_objects);

/* The values of a hash table, sorted by a function that gets pointers to them. */
GPtrArray *callgrind_sorted_values(GHashTable *map, GCompareDataFunc compare, const void *context);
