/* What `tally ctl` shows of a process that is being counted. */
#pragma once

#include "count/process.h"

/* Appends a line for the process and one for each living thread, with its calls if asked. */
void status_describe(GString *text, struct counted_process *process, bool with_backtraces);

/* The name of the function that a trace starts in. */
const char *status_function_of(struct known_book *book, uint32_t trace);
