/*
 * The kernel looks at a thread's CPU timers only at those of its ticks that find the thread
 * running. On a busy machine a thread can run for 20 ms between them, and the timer capture then
 * gives that time to whatever runs next, or misses it. Work that ends with meet_tick() has a known
 * answer.
 */
#pragma once

#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define THREAD_TICK_CLOCK (-4)	  /* the caller's CPU time, as the ticks have counted it */
#define WAIT_ON_PRIVATE_FUTEX 128 /* musl comes without the kernel's headers */
#define TICK_MARGIN_NS 200000
#define MAX_TICK_WAIT_CPU_NS 3000000

static inline long clock_ns(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Sleeps until just before a tick and runs through it, which takes next to no CPU time. */
static inline void meet_tick(void)
{
	struct timespec tick;
	clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
	long seen = clock_ns(THREAD_TICK_CLOCK);
	long limit = clock_ns(CLOCK_THREAD_CPUTIME_ID) + MAX_TICK_WAIT_CPU_NS;
	while (clock_ns(THREAD_TICK_CLOCK) == seen && clock_ns(CLOCK_THREAD_CPUTIME_ID) < limit) {
		long now = clock_ns(CLOCK_MONOTONIC);
		long next = (now / tick.tv_nsec + 1) * tick.tv_nsec;
		struct timespec nap = { 0, next - TICK_MARGIN_NS - now };
		int word = 0;
		if (nap.tv_nsec > 0)
			syscall(SYS_futex, &word, WAIT_ON_PRIVATE_FUTEX, 0, &nap);
		while (clock_ns(CLOCK_MONOTONIC) < next + TICK_MARGIN_NS / 2)
			continue;
	}
}
