#include "spans/tick_clock.h"

#include <glib.h>
#include <string.h>
#define TALLY_LAYOUT_ONLY_
#include <tally.h>

#include "os/clock.h"

#define READING_ATTEMPTS 3
#define MAX_NS 1e18 /* keeps sums of times in range, whatever a target has written */

/* The best of a few, since an interrupt may come between the two clocks. */
static struct tick_reading read_both(void)
{
	struct tick_reading best = { 0 };
	uint64_t least_spread = UINT64_MAX;
	for (int i = 0; i < READING_ATTEMPTS; i++) {
		uint64_t before = tally_now_();
		int64_t time = clock_now();
		uint64_t spread = tally_now_() - before;
		if (spread < least_spread)
			best = (struct tick_reading){ .ticks = before + spread / 2, .time = time };
		least_spread = MIN(least_spread, spread);
	}
	return best;
}

void tick_clock_init(struct tick_clock *clock)
{
	*clock = (struct tick_clock){ .first = read_both() };
}

void tick_clock_update(struct tick_clock *clock)
{
	clock->latest = read_both();
	clock->ns_per_tick = (double)(clock->latest.time - clock->first.time) /
			     (double)MAX(clock->latest.ticks - clock->first.ticks, 1);
}

static int64_t between(const struct tick_clock *clock, uint64_t start, uint64_t end)
{
	double ns = (double)(int64_t)(end - start) * clock->ns_per_tick;
	return (int64_t)CLAMP(ns, -MAX_NS, MAX_NS);
}

int64_t tick_clock_time(const struct tick_clock *clock, uint64_t ticks)
{
	return clock->latest.time + between(clock, clock->latest.ticks, ticks);
}

int64_t tick_clock_duration(const struct tick_clock *clock, uint64_t start, uint64_t end)
{
	return MAX(between(clock, start, end), 0);
}

bool tick_clock_is_trusted(void)
{
	g_autofree char *sources = NULL;
	return !g_file_get_contents(
		       "/sys/devices/system/clocksource/clocksource0/available_clocksource",
		       &sources, NULL, NULL) ||
	       strstr(sources, "tsc") || strstr(sources, "arch_sys_counter");
}
