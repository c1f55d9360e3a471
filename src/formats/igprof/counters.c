#include "formats/igprof/counters.h"

#include "query/scan.h"

/* For times that did not come with a number of samples. */
#define DEFAULT_TICK_NS 1000

static const struct igprof_counter known[] = {
	{ IGPROF_TICKS, "cpu", NULL, NULL, NULL },
	{ "MEM_TOTAL", "alloc-bytes", "alloc-count", NULL, NULL },
	{ "MEM_MAX", "largest-bytes", "alloc-count", NULL, NULL },
	{ "MEM_LIVE", "live-bytes", "live-count", "stack-peak-bytes", NULL },
	{ "FD_USED", "fd-opened", NULL, NULL, NULL },
	{ "FD_LIVE", "fd-open", NULL, "stack-peak-fds", NULL },
};

const struct igprof_counter *igprof_counter_find(const char *name)
{
	for (size_t i = 0; i < G_N_ELEMENTS(known); i++) {
		if (g_str_equal(name, known[i].name))
			return &known[i];
	}
	return NULL;
}

static struct igprof_counter adapted(struct profile *profile, struct igprof_counter counter)
{
	/* Unlike each stack's own high-water mark, these add up to the process's peak. */
	if (g_str_equal(counter.name, "MEM_LIVE") && profile_find_metric(profile, "peak-bytes"))
		counter.peak = "peak-bytes";
	return counter;
}

static struct igprof_counter counter_of_metric(struct profile *profile, const struct metric *metric)
{
	for (size_t i = 0; i < G_N_ELEMENTS(known); i++) {
		if (g_str_equal(metric->name, known[i].value))
			return adapted(profile, known[i]);
	}
	g_autofree char *count = g_strconcat(metric->name, "-count", NULL);
	return (struct igprof_counter){
		.name = g_str_equal(metric->unit, "ns") ? IGPROF_TICKS : metric->name,
		.value = metric->name,
		.count =
			profile_find_metric(profile, count) ? profile_string(profile, count) : NULL,
	};
}

GArray *igprof_counters_of(const struct query *query)
{
	struct profile *profile = query->profile;
	GArray *counters = g_array_new(true, false, sizeof(struct igprof_counter));
	struct igprof_counter first =
		counter_of_metric(profile, profile_metric(profile, query->metric));
	g_array_append_val(counters, first);
	for (size_t i = 0; i < G_N_ELEMENTS(known); i++) {
		struct igprof_counter counter = adapted(profile, known[i]);
		if (!g_str_equal(counter.name, first.name) &&
		    profile_find_metric(profile, counter.value))
			g_array_append_val(counters, counter);
	}
	return counters;
}

static int64_t *costs_by_stack(const struct query *query, const char *name)
{
	uint32_t metric = name ? profile_find_metric(query->profile, name) : 0;
	return metric ? query_costs(query, metric, SAMPLE_STACK)
		      : g_new0(int64_t, profile_count(query->profile, PROFILE_STACKS));
}

static int64_t average_sample_ns(const struct query *query, const int64_t *times)
{
	g_autofree int64_t *samples = costs_by_stack(query, "samples");
	__int128 time = 0, count = 0;
	for (uint32_t id = 0; id < profile_count(query->profile, PROFILE_STACKS); id++) {
		time += times[id];
		count += times[id] ? samples[id] : 0;
	}
	return count > 0 ? (int64_t)CLAMP(time / count, 1, G_USEC_PER_SEC * INT64_C(1000))
			 : DEFAULT_TICK_NS;
}

/* What rounding leaves over goes to the next stack, so that the total stays true. */
static void turn_into_ticks(int64_t *times, uint32_t count, int64_t tick_ns)
{
	__int128 left_over = tick_ns / 2;
	for (uint32_t id = 0; id < count; id++) {
		left_over += times[id];
		times[id] = (int64_t)(left_over / tick_ns);
		left_over %= tick_ns;
	}
}

void igprof_readings_init(struct igprof_readings *readings, const struct query *query,
			  const struct igprof_counter *counter)
{
	const struct profile *profile = query->profile;
	uint32_t count = profile_count(profile, PROFILE_STACKS);
	const struct metric *metric =
		profile_metric(profile, profile_find_metric(profile, counter->value));
	g_autofree int64_t *values = costs_by_stack(query, counter->value);
	g_autofree int64_t *added = costs_by_stack(query, counter->added);
	g_autofree int64_t *counts = costs_by_stack(query, counter->count);
	g_autofree int64_t *peaks = costs_by_stack(query, counter->peak);
	if (g_str_equal(metric->unit, "ns")) {
		readings->tick_ns = readings->tick_ns ?: average_sample_ns(query, values);
		turn_into_ticks(values, count, readings->tick_ns);
	}
	readings->rule = metric->rule == METRIC_MAXIMUM ? METRIC_MAXIMUM : METRIC_SUM;
	readings->by_stack = g_new(struct igprof_reading, count);
	bool has_peak = counter->peak && profile_find_metric(profile, counter->peak);
	for (uint32_t id = 0; id < count; id++) {
		cost_add(&values[id], added[id]);
		readings->by_stack[id] = (struct igprof_reading){
			.count = counter->count ? counts[id] : values[id],
			.value = values[id],
			.peak = has_peak ? peaks[id] : values[id],
		};
	}
}

void igprof_readings_deinit(struct igprof_readings *readings)
{
	g_free(readings->by_stack);
}

bool igprof_hides_frame(const struct profile *profile, uint32_t stack)
{
	const struct stack *node = profile_stack(profile, stack);
	uint32_t image = profile_location(profile, node->location)->image;
	return node->parent && profile_image(profile, image)->kind == IMAGE_KERNEL;
}
