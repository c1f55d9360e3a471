/* Prints the summary that opens the report of a profile with waits, and the list of locks. */
#pragma once

#include "query/wait_summary.h"
#include "text/json.h"
#include "text/terminal.h"

/* Ends in an empty line. */
void wait_summary_print(const struct wait_summary *summary, const struct terminal *terminal);

json_t *wait_summary_json(const struct wait_summary *summary);

/* `locks` are from wait_groups_by_lock(), and the first `count` of them are shown. */
void locks_print(const GArray *locks, size_t count, const struct terminal *terminal);
void locks_print_json(const GArray *locks, size_t count, const json_t *head, FILE *out);
void locks_print_csv(const GArray *locks, size_t count, FILE *out);

/* In words, if it is no variable. The caller frees it. */
char *lock_name(const struct wait_group *lock);
