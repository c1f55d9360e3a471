/* The commands that a report suggests. */
#include <string.h>

#include "render/report.h"
#include "text/function_name.h"
#include "text/suggestion.h"
#include "text/text.h"

#define MAX_SUGGESTED_NAME 80

char *report_typed_name(const struct groups *groups, uint32_t group)
{
	g_autofree char *brief = name_brief(groups_get(groups, group)->name);
	g_autofree char *printable = text_printable(brief);
	bool typeable = group > GROUP_UNKNOWN && *brief && g_str_equal(brief, printable) &&
			strlen(brief) <= MAX_SUGGESTED_NAME;
	return typeable ? terminal_quote(brief) : NULL;
}

/* The function to look at next, as a word for the shell; NULL if there is none to type. */
static char *next_function(const struct rows *rows)
{
	const struct cost_row *best = NULL;
	for (size_t i = 0; rows->groups->by == BY_FUNCTION && i < rows->list->len; i++) {
		const struct cost_row *row = rows_get(rows, i);
		bool fits = rows->view != VIEW_CALLERS ||
			    (row->role == ROW_CALLER && row->group != row->subject);
		if (fits && row->group > GROUP_UNKNOWN &&
		    (!best || cost_size(row->self) > cost_size(best->self)))
			best = row;
	}
	return best ? report_typed_name(rows->groups, best->group) : NULL;
}

/* The metric that a reader of the heap's summary most likely wants to follow up. */
static const char *next_heap_metric(const struct heap_summary *heap)
{
	if (heap_summary_figure(heap, "leaked-bytes")->total && !query_filters_time(heap->query))
		return "leaked-bytes";
	if (query_filters_time(heap->query) && heap_summary_figure(heap, "live-bytes")->origins)
		return "live-bytes";
	if (heap->is_allocator_hidden)
		return "mmap-peak-bytes";
	return heap_summary_figure(heap, "peak-bytes")->total ? "peak-bytes" : "alloc-bytes";
}

/* A flame graph of one level would only repeat the table. */
static bool has_callers(const struct rows *rows)
{
	for (size_t i = 0; i < rows->list->len; i++) {
		if (rows_get(rows, i)->total != rows_get(rows, i)->self)
			return true;
	}
	return false;
}

/* After a long command, a second one on its line would be hard to copy. */
static char *either(const char *first, const char *second, const char *purpose)
{
	return g_strconcat(first, suggestion_repeats_words() ? NULL : ", or ", second, purpose,
			   NULL);
}

static bool has_waits(const struct report *report)
{
	return report->waits && report->waits->kinds->len;
}

static char *choose_commands(const struct report *report)
{
	const struct rows *rows = report->rows;
	if (has_waits(report) && wait_groups_at(report->waits->kinds, 0)->kind == WAIT_LOCK)
		return either(suggestion("report --locks"), suggestion("report --tree -m wall"),
			      "");
	if (has_waits(report))
		return g_strdup(suggestion("report --tree -m wall"));
	if (!rows->list->len)
		return g_strdup(suggestion("info"));
	if (report->heap)
		return either(suggestion("report --tree -m %s", next_heap_metric(report->heap)),
			      suggestion("info"), " for all metrics");
	g_autofree char *function = next_function(rows);
	if (!function)
		return g_strdup(suggestion(rows->view == VIEW_TREE ? "report" : "report --tree"));
	const char *callers = suggestion("report --callers %s", function);
	return rows->view == VIEW_TREE ? g_strdup(callers)
				       : either(callers, suggestion("view"), "");
}

static const char *choose_flame(const struct report *report)
{
	if (has_waits(report))
		return suggestion("report --flame -m wall");
	if (report->heap)
		return suggestion("report --flame -m %s", next_heap_metric(report->heap));
	return suggestion("report --flame");
}

static void print_hint(const struct terminal *terminal, const char *lead, const char *commands)
{
	g_autofree char *line = g_strconcat(lead, ": ", commands, NULL);
	terminal_line(terminal, INK_DIM, line);
}

void report_print_suggestion(const struct terminal *terminal, const char *commands)
{
	print_hint(terminal, "Next", commands);
}

void report_print_next(const struct report *report, const struct terminal *terminal)
{
	const struct rows *rows = report->rows;
	fputc('\n', terminal->out);
	if (profile_count(report->query->profile, PROFILE_SPANS) > 1)
		print_hint(terminal, "The profile has spans", suggestion("report --spans"));
	if (rows->view == VIEW_FLAT && rows->groups->by == BY_FUNCTION && has_callers(rows))
		print_hint(terminal, "As a flame graph", choose_flame(report));
	g_autofree char *commands = choose_commands(report);
	report_print_suggestion(terminal, commands);
}
