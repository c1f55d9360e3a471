/*
 * Turns readings of the processor's counter of time into monotonic time. tally.h uses that counter
 * because it never takes a system call, and no time namespace shifts it.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct tick_reading {
	uint64_t ticks;
	int64_t time;
};

struct tick_clock {
	struct tick_reading first;
	struct tick_reading latest;
	double ns_per_tick;
};

void tick_clock_init(struct tick_clock *clock);

/* Before ticks are converted. Those near this moment are exact to some tens of nanoseconds. */
void tick_clock_update(struct tick_clock *clock);

int64_t tick_clock_time(const struct tick_clock *clock, uint64_t ticks);

/* 0 if `end` is the earlier. */
int64_t tick_clock_duration(const struct tick_clock *clock, uint64_t start, uint64_t end);

/* False if the kernel has found that the counter drifts, or differs between CPUs. */
bool tick_clock_is_trusted(void);
