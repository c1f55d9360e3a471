#include "record/look_timer.h"

#include <glib.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "os/clock.h"
#include "os/own_process.h"

#define MAX_PERCENT_OF_CPU 10
#define MIN_PERIOD (NS_PER_MS / 2)
#define MAX_LEAST_PERIOD (10 * NS_PER_MS)
#define SMOOTHED_ROUNDS 8
/* Reading a library for the first time says nothing about the cost of later rounds. */
#define MAX_COST_GROWTH 4

int64_t look_timer_draw(int64_t period)
{
	return (int64_t)((double)period * g_random_double_range(0.5, 1.5));
}

static void arm(struct look_timer *timer)
{
	timer->due_at = clock_now() + look_timer_draw(timer->period);
	struct itimerspec when = { .it_value = { .tv_sec = timer->due_at / NS_PER_SECOND,
						 .tv_nsec = timer->due_at % NS_PER_SECOND } };
	timerfd_settime(timer->fd, TFD_TIMER_ABSTIME, &when, NULL);
}

void look_timer_init(struct look_timer *timer, int64_t least_period)
{
	least_period = CLAMP(least_period, MIN_PERIOD, MAX_LEAST_PERIOD);
	*timer = (struct look_timer){ .fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC),
				      .period = least_period,
				      .least_period = least_period };
	/* A recorder that got its CPU only once a thread gave it up would see too many waits. */
	own_process_wake_promptly();
	arm(timer);
}

void look_timer_deinit(struct look_timer *timer)
{
	close(timer->fd);
}

bool look_timer_is_due(const struct look_timer *timer)
{
	return clock_now() >= timer->due_at;
}

void look_timer_begin_round(struct look_timer *timer)
{
	timer->cpu_time_before = clock_read(CLOCK_THREAD_CPUTIME_ID);
}

void look_timer_end_round(struct look_timer *timer)
{
	int64_t cost = MIN(clock_read(CLOCK_THREAD_CPUTIME_ID) - timer->cpu_time_before,
			   timer->period * MAX_PERCENT_OF_CPU / 100 * MAX_COST_GROWTH);
	timer->cost += (cost - timer->cost) / SMOOTHED_ROUNDS;
	timer->period = MAX(timer->least_period, timer->cost * 100 / MAX_PERCENT_OF_CPU);
	arm(timer);
}
