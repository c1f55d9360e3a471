/* Looks for the functions of --span in a file, and works out which probes it needs. */
#pragma once

#include "os/error.h"
#include "spans/probe_points.h"
#include "symbols/debug_file.h"

struct probe_planner {
	GArray *wanted;
	GPtrArray *names;    /* of the spans, by the number in a cookie */
	GPtrArray *suspects; /* the files that may have inlined calls */
	struct debug_search search;
	bool expects_more_code; /* some file can load libraries or start programs */
};

struct probe_plan {
	GArray *points;	   /* of struct probe_point */
	bool has_function; /* if not, its probes only watch for exceptions and longjmp */
};

/* `functions` ends with NULL. `search` must outlast the planner. */
void probe_planner_init(struct probe_planner *planner, char **functions,
			const struct debug_search *search);
void probe_planner_deinit(struct probe_planner *planner);

/* Programs should come before their libraries. The caller frees `points`. */
struct probe_plan probe_planner_plan(struct probe_planner *planner, struct image_file *file);

/* Fails if a function is missing that cannot turn up later. Appends a line for each that can. */
bool probe_planner_check(struct probe_planner *planner, GPtrArray *warnings, GError **error);

/* At the end: a clause for each function whose calls are not all timed. */
GPtrArray *probe_planner_list_shortfalls(struct probe_planner *planner);
