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
	[LEAKED_BYTES] = { "leaked-bytes", "bytes", .rule = METRIC_SUM },
	[LEAKED_COUNT] = { "leaked-count", "count", .rule = METRIC_SUM },
	[REACHABLE_BYTES] = { "reachable-bytes", "bytes", .rule = METRIC_SUM },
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

void heap_metrics_add(struct heap_metrics *metrics, struct recording *recording,
		      enum heap_metric first, enum heap_metric last)
{
	for (enum heap_metric which = first; which <= last && !metrics->ids[last]; which++) {
		struct metric metric = definitions[which];
		metric.sampled = metrics->are_sampled && which <= PEAK_UNTOUCHED_BYTES;
		metrics->ids[which] = recording_add_metric(recording, metric);
	}
}
