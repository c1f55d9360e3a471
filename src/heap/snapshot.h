/* Turns the counters of an agent's rows into samples, which hold the changes since the last time.
 */
#pragma once

#include "heap/metrics.h"
#include "heap/page_use.h"

/* What the snapshots of all processes share. */
struct snapshots {
	struct recording *recording;
	struct heap_metrics metrics;
	uint32_t size_labels[AGENT_SIZE_CLASSES];
	uint64_t sample_count;
	int64_t totals[HEAP_METRIC_COUNT];
	int64_t highest_peak; /* of any one process */
	int64_t bytes_under_cut_stacks;
};

/* What the file has been told of one process. */
struct snapshot {
	GArray *rows;
	GArray *verdicts; /* by row, of the last search for leaks */
	GHashTable *page_uses;
	struct page_watch page_watch;
	int64_t live_bytes;
	int64_t peak_bytes;
};

void snapshot_init(struct snapshot *snapshot);
void snapshot_deinit(struct snapshot *snapshot);

void snapshot_take(struct snapshots *all, struct snapshot *snapshot, struct agent_process *process);

/* After a snapshot: adds the changes since the last search for leaks, which has given `blocks`. */
void snapshot_add_leaks(struct snapshots *all, struct snapshot *snapshot,
			struct agent_process *process, const GArray *blocks);

/* Adds a sample of one metric for the stack of `row`. The locations must have their names. */
void snapshot_add_change(struct snapshots *all, struct agent_process *process, uint32_t row,
			 int64_t time, enum heap_metric metric, int64_t change);
