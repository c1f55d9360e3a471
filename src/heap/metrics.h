/* The metrics of a heap profile. Those of a feature are in the profile only if it is in use. */
#pragma once

#include "injected/agent/layout.h"
#include "recording/engine.h"
#include "recording/recording.h"

enum heap_metric {
	NO_METRIC,
	ALLOC_BYTES,
	ALLOC_COUNT,
	LIVE_BYTES,
	LIVE_COUNT,
	PEAK_BYTES,
	LARGEST_BYTES,
	TEMPORARY_COUNT,
	SLACK_BYTES,
	TOUCHED_BYTES,
	UNTOUCHED_BYTES,
	PEAK_UNTOUCHED_BYTES,
	PINNED_BYTES,
	LEAKED_BYTES,
	LEAKED_COUNT,
	REACHABLE_BYTES,
	MMAP_BYTES,
	MMAP_COUNT,
	MMAP_LIVE_BYTES,
	MMAP_PEAK_BYTES,
	MMAP_UNTOUCHED_BYTES,
	FD_OPENED,
	FD_OPEN,
	POOL_BYTES,
	POOL_COUNT,
	POOL_LIVE_BYTES,
	POOL_LIVE_COUNT,
	POOL_PEAK_BYTES,
	ZERO_BYTES,
	HEAP_METRIC_COUNT
};

struct heap_metrics {
	uint32_t ids[HEAP_METRIC_COUNT]; /* in the profile, or 0 */
	bool are_sampled;
};

/* Adds those from `first` to `last` to the profile, unless they are there. */
void heap_metrics_add(struct heap_metrics *metrics, struct recording *recording,
		      enum heap_metric first, enum heap_metric last);

/* Adds those that `settings` bring from the start. */
void heap_metrics_begin(struct heap_metrics *metrics, struct recording *recording,
			const struct agent_settings *settings);

/* Appends a struct engine_metric for each. What they need is of enum agent_feature. */
void heap_metrics_list(GArray *list);
