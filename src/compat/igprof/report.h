/* The reports of igprof-analyse, in the layouts that its users' scripts and viewers read. */
#pragma once

#include "compat/igprof/graph.h"

struct igprof_columns {
	bool calls;
	bool paths;
	bool libraries;
};

/* These all print to standard output. */
void igprof_print_text(const struct igprof_graph *graph, const struct igprof_columns *columns);
void igprof_print_sql(const struct igprof_graph *graph);
void igprof_print_json(const struct igprof_graph *graph);
void igprof_print_top(const struct igprof_tree *tree, size_t count);
void igprof_print_tree(const struct igprof_tree *tree);

/* Room for a number with its separators. */
struct igprof_figure {
	char text[64];
};

/* A value such as 27'224, or ticks as seconds. */
struct igprof_figure igprof_format_value(const struct igprof_tree *tree, int64_t value);
