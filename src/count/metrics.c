#include "count/metrics.h"

/* In cycles, by where an access finds its line. */
#define FIRST_LEVEL_COST 1
#define LAST_LEVEL_COST 5
#define MEMORY_COST 35

/* With Callgrind's names, and in its order. */
static const struct event_metric {
	const char *name;
	enum event event;
	unsigned cycles;
} event_metrics[] = {
	{ "Dr", EVENT_READS, FIRST_LEVEL_COST },
	{ "Dw", EVENT_WRITES, FIRST_LEVEL_COST },
	{ "I1mr", EVENT_FETCH_MISSES, LAST_LEVEL_COST - FIRST_LEVEL_COST },
	{ "D1mr", EVENT_READ_MISSES, LAST_LEVEL_COST - FIRST_LEVEL_COST },
	{ "D1mw", EVENT_WRITE_MISSES, LAST_LEVEL_COST - FIRST_LEVEL_COST },
	{ "ILmr", EVENT_FETCH_LAST_MISSES, MEMORY_COST - LAST_LEVEL_COST },
	{ "DLmr", EVENT_READ_LAST_MISSES, MEMORY_COST - LAST_LEVEL_COST },
	{ "DLmw", EVENT_WRITE_LAST_MISSES, MEMORY_COST - LAST_LEVEL_COST },
	{ "Bc", EVENT_BRANCHES, 0 },
	{ "Bcm", EVENT_BRANCH_MISSES, 0 },
	{ "Bi", EVENT_INDIRECT_BRANCHES, 0 },
	{ "Bim", EVENT_INDIRECT_MISSES, 0 },
	{ "sysCount", EVENT_SYSTEM_CALLS, 0 },
	{ "sysTime", EVENT_SYSTEM_TIME, 0 },
	{ "sysCpuTime", EVENT_SYSTEM_CPU_TIME, 0 },
};

static void add_metric(struct recording *recording, const char *name, const char *unit)
{
	recording_add_metric(recording, (struct metric){ name, unit, .rule = METRIC_SUM });
}

void count_metrics_add(const struct count_settings *settings, struct recording *recording)
{
	add_metric(recording, "instructions", "count");
	for (size_t i = 0; i < G_N_ELEMENTS(event_metrics); i++) {
		const struct event_metric *metric = &event_metrics[i];
		if (event_is_on(settings, metric->event))
			add_metric(recording, metric->name,
				   metric->event >= EVENT_SYSTEM_TIME ? "ns" : "count");
	}
	if (settings->simulates_caches)
		add_metric(recording, "estimated-cycles", "count");
}

size_t count_metrics_convert(const struct count_settings *settings, const int64_t *costs,
			     int64_t values[COUNT_MAX_METRICS])
{
	size_t count = 0;
	values[count++] = costs[0];
	if (!event_slot_count(settings))
		return count;
	uint64_t cycles = (uint64_t)costs[0] * FIRST_LEVEL_COST;
	for (size_t i = 0; i < G_N_ELEMENTS(event_metrics); i++) {
		const struct event_metric *metric = &event_metrics[i];
		if (!event_is_on(settings, metric->event))
			continue;
		values[count] = costs[1 + event_slot(settings, metric->event)];
		cycles += (uint64_t)values[count++] * metric->cycles;
	}
	if (settings->simulates_caches)
		values[count++] = (int64_t)cycles;
	return count;
}
