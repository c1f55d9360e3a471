/* The clocks of a recording, in nanoseconds. Its times are those of the monotonic one. */
#pragma once

#include <stdint.h>
#include <time.h>

#define NS_PER_US 1000
#define NS_PER_MS INT64_C(1000000)
#define NS_PER_SECOND INT64_C(1000000000)

static inline int64_t clock_ns_of(struct timespec time)
{
	return time.tv_sec * NS_PER_SECOND + time.tv_nsec;
}

static inline int64_t clock_read(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return clock_ns_of(now);
}

static inline int64_t clock_now(void)
{
	return clock_read(CLOCK_MONOTONIC);
}
