#include "heap/metrics.h"

static const struct metric definitions[HEAP_METRIC_COUNT] = {
	[ALLOC_BYTES] = { "alloc-bytes", "bytes", .rule = METRIC_SUM },
	[ALLOC_COUNT] = { "alloc-count", "count", .rule = METRIC_SUM },
	[LIVE_BYTES] = { "live-bytes", "bytes", .rule = METRIC_LEVEL },
	[LIVE_COUNT] = { "live-count", "count", .rule = METRIC_LEVEL },
	[PEAK_BYTES] = { "peak-bytes", "bytes", .rule = METRIC_PEAK },
	[LARGEST_BYTES] = { "largest-bytes", "bytes", .rule = METRIC_MAXIMUM },
	[TEMPORARY_COUNT] = { "temporary-count", "count", .rule = METRIC_SUM },
	[SLACK_BYTES] = { "slack-bytes", "bytes", .rule = METRIC_SUM },
	[TOUCHED_BYTES] = { "touched-bytes", "bytes", .rule = METRIC_LEVEL },
	[UNTOUCHED_BYTES] = { "untouched-bytes", "bytes", .rule = METRIC_LEVEL },
	[PEAK_UNTOUCHED_BYTES] = { "peak-untouched-bytes", "bytes", .rule = METRIC_PEAK },
	[PINNED_BYTES] = { "pinned-bytes", "bytes", .rule = METRIC_LEVEL },
	[LEAKED_BYTES] = { "leaked-bytes", "bytes", .rule = METRIC_LEVEL },
	[LEAKED_COUNT] = { "leaked-count", "count", .rule = METRIC_LEVEL },
	[REACHABLE_BYTES] = { "reachable-bytes", "bytes", .rule = METRIC_LEVEL },
	[MMAP_BYTES] = { "mmap-bytes", "bytes", .rule = METRIC_SUM },
	[MMAP_COUNT] = { "mmap-count", "count", .rule = METRIC_SUM },
	[MMAP_LIVE_BYTES] = { "mmap-live-bytes", "bytes", .rule = METRIC_LEVEL },
	[MMAP_PEAK_BYTES] = { "mmap-peak-bytes", "bytes", .rule = METRIC_PEAK },
	[MMAP_UNTOUCHED_BYTES] = { "mmap-untouched-bytes", "bytes", .rule = METRIC_LEVEL },
	[FD_OPENED] = { "fd-opened", "count", .rule = METRIC_SUM },
	[FD_OPEN] = { "fd-open", "count", .rule = METRIC_LEVEL },
	[POOL_BYTES] = { "pool-bytes", "bytes", .rule = METRIC_SUM },
	[POOL_COUNT] = { "pool-count", "count", .rule = METRIC_SUM },
	[POOL_LIVE_BYTES] = { "pool-live-bytes", "bytes", .rule = METRIC_LEVEL },
	[POOL_LIVE_COUNT] = { "pool-live-count", "count", .rule = METRIC_LEVEL },
	[POOL_PEAK_BYTES] = { "pool-peak-bytes", "bytes", .rule = METRIC_PEAK },
	[ZERO_BYTES] = { "zero-bytes", "bytes", .rule = METRIC_LEVEL },
};

static const struct metric_group {
	enum heap_metric first;
	enum heap_metric last;
	enum agent_feature feature; /* 0 if the program brings them, by declaring a pool */
} groups[] = {
	{ .first = ALLOC_BYTES, .last = PEAK_UNTOUCHED_BYTES, .feature = AGENT_HEAP },
	{ .first = PINNED_BYTES, .last = PINNED_BYTES, .feature = AGENT_HEAP },
	{ .first = LEAKED_BYTES, .last = REACHABLE_BYTES, .feature = AGENT_LEAKS },
	{ .first = MMAP_BYTES, .last = MMAP_UNTOUCHED_BYTES, .feature = AGENT_MMAP },
	{ .first = FD_OPENED, .last = FD_OPEN, .feature = AGENT_FDS },
	{ .first = POOL_BYTES, .last = POOL_PEAK_BYTES },
};

void heap_metrics_add(struct heap_metrics *metrics, struct recording *recording,
		      enum heap_metric first, enum heap_metric last)
{
	for (enum heap_metric which = first; which <= last && !metrics->ids[last]; which++) {
		struct metric metric = definitions[which];
		metric.sampled = metrics->are_sampled && which <= PEAK_UNTOUCHED_BYTES;
		metrics->ids[which] = recording_add_metric(recording, metric);
	}
}

void heap_metrics_begin(struct heap_metrics *metrics, struct recording *recording,
			const struct agent_settings *settings)
{
	metrics->are_sampled = settings->sample_bytes;
	for (size_t i = 0; i < G_N_ELEMENTS(groups); i++) {
		bool needs_every_block = groups[i].first == PINNED_BYTES;
		if (settings->features & groups[i].feature &&
		    !(needs_every_block && metrics->are_sampled))
			heap_metrics_add(metrics, recording, groups[i].first, groups[i].last);
	}
	if (settings->charge == CHARGE_ZERO_PAGES)
		heap_metrics_add(metrics, recording, ZERO_BYTES, ZERO_BYTES);
}

void heap_metrics_list(GArray *list)
{
	for (size_t i = 0; i < G_N_ELEMENTS(groups); i++) {
		for (enum heap_metric which = groups[i].first; which <= groups[i].last; which++) {
			struct engine_metric entry = { .metric = definitions[which],
						       .needs = groups[i].feature,
						       .is_exact = true };
			g_array_append_val(list, entry);
		}
	}
}
