/* Prints a report as text, JSON or CSV. */
#pragma once

#include "query/event_columns.h"
#include "query/heap_summary.h"
#include "query/rows.h"
#include "query/sharing_summary.h"
#include "query/summary.h"
#include "query/wait_summary.h"
#include "text/json.h"
#include "text/terminal.h"

struct report {
	const struct query *query;
	const struct summary *summary;
	const GPtrArray *caveats;
	const struct rows *rows;	 /* NULL in a list of locks */
	const struct heap_summary *heap; /* or NULL, as are the next three */
	const struct event_columns *columns;
	const struct wait_summary *waits;
	const struct sharing_summary *sharing;
};

/* The text is these three, so that a command can put more between them. */
void report_print_heading(const struct report *report, const struct terminal *terminal);
void report_print_rows(const struct report *report, const struct terminal *terminal);
/* Where libraries dominate, the top own functions. It may turn call arcs into stacks. */
void report_print_own(const struct report *report, const struct terminal *terminal);
void report_print_next(const struct report *report, const struct terminal *terminal);

/* "shared with parse and 2 more", or empty. The caller frees it. */
char *report_describe_aliases(const struct group *group);

/* "via malloc", or empty. The caller frees it. */
char *report_describe_via(const struct cost_row *row);

/* "Next: COMMANDS"; see text/suggestion.h. */
void report_print_suggestion(const struct terminal *terminal, const char *commands);

/* A word for the shell that picks the group, as --callers takes it; NULL if there is none to type.
 */
char *report_typed_name(const struct groups *groups, uint32_t group);

/* One line: the command, the total, the samples and the state of the stacks. Printable. */
char *report_headline(const struct query *query, const struct summary *summary, size_t width);

/* Its two parts. The command is empty if the runs differ in it. */
const char *report_command(const struct profile *profile);
char *report_facts(const struct query *query, const struct summary *summary);

/* All members but "rows". A command may add its own before it prints them. */
json_t *report_json_head(const struct report *report);
void report_print_json(const struct report *report, const json_t *head, FILE *out);

/* Has no room for caveats. */
void report_print_csv(const struct report *report, FILE *out);

/* The ids that tell rows apart when they are grouped by owner; -1 where one does not apply. */
struct owner_numbers {
	int64_t pid;
	int64_t tid;
	int64_t cpu;
};

struct owner_numbers report_owner_numbers(const struct groups *groups, uint32_t group);
