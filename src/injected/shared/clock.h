/* The recorder's monotonic clock, read without a system call and past any hook of the program's. */
#pragma once

#include <stdint.h>

/* `vdso` is the address that the auxiliary vector gives, or 0. */
void clock_start(uint64_t vdso);

/* In nanoseconds, on this process's own clock. */
int64_t clock_own(void);

/* The same on the recorder's. They differ in a time namespace. */
int64_t system_now(void);

/* The recorder read `time` between these two readings of our own clock. */
void clock_compare(int64_t before, int64_t time, int64_t after);
