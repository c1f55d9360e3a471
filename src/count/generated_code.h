/*
 * Names generated code from the perf map or the jitdump file of its process. A trace is named once,
 * for the moment at which it was translated. A map's lines have no times, so the translator lets us
 * read it before it translates the start of a function, or code that replaces other code.
 */
#pragma once

#include "count/log.h"

/* For the log of a forked child. `parent` is the row of the process whose names it has too. */
void generated_code_inherit(const struct known_log *log, uint32_t parent);

/* The location for an address at a monotonic time. Its name may come later. */
uint32_t generated_code_locate(const struct known_log *log, uint64_t address, int64_t time);

/* Answers COUNT_NAME_CODE. */
uint64_t generated_code_function_at(struct known_log *log, uint64_t address);

/* At the end: whether there are names for code that the translator had to take for one function. */
bool generated_code_is_named_late(struct known_log *log);
