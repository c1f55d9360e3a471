/* The little that is read from /proc before joining, with the calls that the loader has just made.
 */
#pragma once

#include <stdint.h>

#define PROC_TEXT_PATH_SIZE 48

/* "/proc/PID/NAME", with `number` behind it unless that is negative. A `pid` of 0 is "self". */
char *proc_text_path(char path[PROC_TEXT_PATH_SIZE], int pid, const char *name, int number);

/* The first word after `label`, such as "State:", in a process's status; or 0. It has no NUL. */
uint64_t proc_text_status(int pid, const char *label);

/* Such a word's number. */
int64_t proc_text_number(uint64_t word);
