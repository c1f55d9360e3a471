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

enum feature {
	FEATURE_CACHES = 1 << 0,
	FEATURE_BRANCHES = 1 << 1,
	FEATURE_SYSTEM_CALLS = 1 << 2,
	FEATURE_SHARING = 1 << 3,
};

static enum feature feature_of(enum event event)
{
	if (event < EVENT_BRANCHES)
		return FEATURE_CACHES;
	return event < EVENT_SYSTEM_CALLS ? FEATURE_BRANCHES : FEATURE_SYSTEM_CALLS;
}

static void append(GArray *list, const char *name, unsigned needs, bool is_time)
{
	struct engine_metric entry = {
		.metric = { .name = name, .unit = is_time ? "ns" : "count", .rule = METRIC_SUM },
		.needs = needs,
		.is_exact = !is_time,
	};
	g_array_append_val(list, entry);
}

void count_metrics_list(GArray *list)
{
	append(list, "instructions", 0, false);
	for (size_t i = 0; i < G_N_ELEMENTS(event_metrics); i++) {
		enum event event = event_metrics[i].event;
		append(list, event_metrics[i].name, feature_of(event), event >= EVENT_SYSTEM_TIME);
	}
	append(list, "estimated-cycles", FEATURE_CACHES, false);
	append(list, FALSE_SHARING_METRIC, FEATURE_SHARING, false);
	append(list, TRUE_SHARING_METRIC, FEATURE_SHARING, false);
}

void count_metrics_enable(struct count_settings *settings, unsigned needs)
{
	settings->simulates_caches |= needs & FEATURE_CACHES;
	settings->simulates_branches |= needs & FEATURE_BRANCHES;
	settings->times_system_calls |= needs & FEATURE_SYSTEM_CALLS;
	settings->finds_sharing |= needs & FEATURE_SHARING;
}

void count_metrics_add(const struct count_settings *settings, struct recording *recording)
{
	unsigned features = (settings->simulates_caches ? FEATURE_CACHES : 0) |
			    (settings->simulates_branches ? FEATURE_BRANCHES : 0) |
			    (settings->times_system_calls ? FEATURE_SYSTEM_CALLS : 0) |
			    (settings->finds_sharing ? FEATURE_SHARING : 0);
	g_autoptr(GArray) list = g_array_new(false, false, sizeof(struct engine_metric));
	count_metrics_list(list);
	for (size_t i = 0; i < list->len; i++) {
		const struct engine_metric *entry = &g_array_index(list, struct engine_metric, i);
		if (!(entry->needs & ~features))
			recording_add_metric(recording, entry->metric);
	}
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
	/* These two have samples of their own. */
	for (size_t i = 0; settings->finds_sharing && i < 2; i++)
		values[count++] = 0;
	return count;
}
