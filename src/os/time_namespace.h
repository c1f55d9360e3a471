/*
 * A time namespace shifts the monotonic clock of its processes, but not the stamps of the kernel's
 * events. A recording keeps to the recorder's own clock, and these bring other times to that.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* What clock_now() gave at the time of a perf or BPF event. */
int64_t time_namespace_from_kernel(int64_t stamp);

/* By how many nanoseconds a process's monotonic clock is ahead of ours; 0 once it has gone. */
int64_t time_namespace_lead(pid_t pid);
