/*
 * Says when to look at the threads again. The intervals are random, so that no periodic program
 * keeps step with them, and they grow where looking would take too much of a CPU.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct look_timer {
	int fd;		/* readable while a round of looks is due */
	int64_t period; /* the mean interval at present */
	int64_t least_period;
	int64_t due_at;
	int64_t cost; /* the CPU time of a round, smoothed */
	int64_t cpu_time_before;
};

void look_timer_init(struct look_timer *timer, int64_t least_period);
void look_timer_deinit(struct look_timer *timer);

/* Looks at any other time would be biased towards whatever woke the recorder. */
bool look_timer_is_due(const struct look_timer *timer);

void look_timer_begin_round(struct look_timer *timer);
void look_timer_end_round(struct look_timer *timer);

/* A random interval with this mean. */
int64_t look_timer_draw(int64_t period);
