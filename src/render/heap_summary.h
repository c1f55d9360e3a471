/* Prints the summary that opens the report of a heap profile. */
#pragma once

#include "query/heap_summary.h"
#include "text/json.h"
#include "text/terminal.h"

/* Ends in an empty line. */
void heap_summary_print(const struct heap_summary *summary, const struct terminal *terminal);

json_t *heap_summary_json(const struct heap_summary *summary);

/* Its parts that are drawn. */
void heap_summary_print_sizes(const struct heap_summary *summary, const struct terminal *terminal);
void heap_summary_print_timeline(const struct heap_summary *summary,
				 const struct terminal *terminal);

/* Begins the first line of a part. */
size_t heap_summary_print_title(const struct terminal *terminal, const char *title);
