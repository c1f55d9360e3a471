#include "compat/callgrind/valgrind_requests.h"

#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "count/status.h"
#include "text/text.h"
#include "text/units.h"

#define MAX_SHOWN_CALLS 100
#define COLUMN "%15s "

/* What is to be shown of each thread. */
struct view {
	const struct valgrind_events *events;
	bool has_event[COUNT_MAX_METRICS];
	bool has_totals;
	bool has_calls;
};

static char *list_processes(const GPtrArray *processes)
{
	GString *text = g_string_new(NULL);
	for (size_t i = 0; i < processes->len; i++) {
		const struct counted_process *process = processes->pdata[i];
		g_autofree char *command = text_printable(
			profile_process(process->recording->profile, process->row)->command);
		if (!process->is_replaced)
			g_string_append_printf(text, "%d %.500s\n", process->pid, command);
	}
	return g_string_free(text, false);
}

static char *describe_status(const struct counted_process *process,
			     const struct valgrind_events *events)
{
	GString *text = g_string_new(NULL);
	g_string_printf(text, "  Number of running threads: %zu, thread IDs:",
			counted_process_living_threads(process));
	for (size_t i = 0; i < process->threads->len; i++) {
		if (counted_process_thread(process, i)->area.pool)
			g_string_append_printf(text, " %zu", i + 1);
	}
	g_autofree char *names = valgrind_events_join(events);
	g_string_append_printf(
		text, "\n  Events collected:%s\n  Instrumentation: %s\n  Instructions: %s\n", names,
		process->is_counting ? "on" : "off",
		units_count(counted_process_total(process)).text);
	return g_string_free(text, false);
}

static bool choose_events(struct view *view, const char *names, GError **error)
{
	g_auto(GStrv) wanted = g_strsplit(names, ",", -1);
	for (size_t i = 0; i < view->events->count; i++)
		view->has_event[i] = !*wanted || g_strv_contains((const char *const *)wanted,
								 view->events->names[i]);
	for (char **name = wanted; *name; name++) {
		size_t i = 0;
		while (i < view->events->count && !g_str_equal(*name, view->events->names[i]))
			i++;
		if (i == view->events->count)
			return error_set(error, 0,
					 "the event %s is not collected; -s lists those that are",
					 *name);
	}
	return true;
}

/* NULL stands for the events' names. */
static void add_columns(GString *text, const struct view *view, const int64_t *values)
{
	for (size_t i = 0; i < view->events->count; i++) {
		if (view->has_event[i])
			g_string_append_printf(
				text, COLUMN,
				values ? units_count(values[i] / view->events->columns[i].divisor)
						 .text
				       : view->events->names[i]);
	}
}

static void add_calls(GString *text, const struct view *view, const GArray *calls, size_t thread)
{
	g_string_append(text, "\n  Frame: ");
	add_columns(text, view, NULL);
	g_string_append_printf(text, "Backtrace for Thread %zu\n", thread);
	for (size_t i = 0; i < calls->len; i++) {
		const struct status_call *call = &g_array_index(calls, struct status_call, i);
		g_autofree char *name = text_printable(call->function);
		g_string_append_printf(text, "   [%2zu]  ", i);
		add_columns(text, view, call->values);
		g_string_append_printf(text, "%s (%s x)\n", name, units_count(call->calls).text);
	}
}

static char *describe_threads(const struct counted_process *process, const struct view *view)
{
	GString *text = g_string_new(NULL);
	g_autoptr(GString) backtraces = g_string_new(NULL);
	if (view->has_totals)
		add_columns(g_string_append(text, "\n  Totals:"), view, NULL);
	for (size_t i = 0; i < process->threads->len; i++) {
		const struct counted_thread *thread = counted_process_thread(process, i);
		if (!thread->area.pool)
			continue;
		int64_t totals[COUNT_MAX_METRICS];
		g_autoptr(GArray) calls = status_calls(
			process, thread, view->has_calls ? MAX_SHOWN_CALLS : 0, totals);
		if (view->has_totals) {
			g_string_append_printf(text, "\n   Th%2zu  ", i + 1);
			add_columns(text, view, totals);
		}
		if (view->has_calls)
			add_calls(backtraces, view, calls, i + 1);
	}
	g_string_append_printf(text, "%s%s", view->has_totals ? "\n" : "", backtraces->str);
	return g_string_free(text, false);
}

static char *act(const struct valgrind_requests *requests, struct counted_process *process,
		 const char *verb, const char *detail, GError **error)
{
	if (g_str_equal(verb, "status"))
		return describe_status(process, requests->events);
	struct view view = { requests->events,
			     .has_totals =
				     g_str_equal(verb, "counters") || g_str_equal(verb, "both"),
			     g_str_equal(verb, "backtrace") || g_str_equal(verb, "both") };
	if (view.has_totals || view.has_calls)
		return !view.has_totals || choose_events(&view, detail, error)
			       ? describe_threads(process, &view)
			       : NULL;
	if (g_str_equal(verb, "zero")) {
		counted_process_zero(process);
	} else if (g_str_equal(verb, "dump")) {
		g_autofree char *trigger = g_strchomp(g_strconcat("dump ", detail, NULL));
		parts_dump(requests->taker, process, 0, trigger);
	} else if (g_str_equal(verb, "on") || g_str_equal(verb, "off")) {
		counted_process_set_counting(process, g_str_equal(verb, "on"));
	} else if (g_str_equal(verb, "kill")) {
		count_kill(requests->engine, process->pid);
	} else {
		error_set(error, 0, "there is no request %s", verb);
		return NULL;
	}
	return g_strdup("  OK.");
}

char *valgrind_requests_answer(void *context, const char *verb, const char *argument,
			       GError **error)
{
	const struct valgrind_requests *requests = context;
	const GPtrArray *processes = count_processes(requests->engine);
	if (g_str_equal(verb, "list"))
		return list_processes(processes);
	char *detail;
	long pid = strtol(argument, &detail, 10);
	for (size_t i = 0; i < processes->len; i++) {
		struct counted_process *process = processes->pdata[i];
		if (process->pid == pid)
			return act(requests, process, verb, detail + (*detail == ' '), error);
	}
	error_set(error, 0, "process %ld has ended", pid);
	return NULL;
}
