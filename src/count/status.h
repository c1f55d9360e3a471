/* What `tally ctl` shows of a process that is being counted. */
#pragma once

#include "count/metrics.h"
#include "count/process.h"

/* What all calls from one place to one function have cost since the counts were last stored. */
struct status_call {
	const char *function;
	int64_t calls; /* 0 for the function that the thread started in */
	int64_t values[COUNT_MAX_METRICS];
};

/* Sets the thread's totals, and returns a struct status_call for each open one, innermost first. */
GArray *status_calls(const struct counted_process *process, const struct counted_thread *thread,
		     size_t limit, int64_t totals[COUNT_MAX_METRICS]);

/* Appends a line for the process and one for each living thread, with its calls if asked. */
void status_describe(GString *text, struct counted_process *process, bool with_backtraces);

/* The name of the function that a trace starts in. */
const char *status_function_of(struct known_log *log, uint32_t trace);
