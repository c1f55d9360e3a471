#include "heap/timeline.h"

#include "target/clock.h"
#include "target/proc_files.h"

static void add_point(const struct agent_process *process, const char *series, int64_t time,
		      int64_t value)
{
	struct point point = { series, recording_time(process->recording, time), value,
			       process->row };
	profile_add_point(process->recording->profile, point);
}

/* Without what the agent adds; 0 if it is not known. */
static int64_t read_rss(const struct agent_process *process)
{
	SCOPED(target_memory) memory;
	if (!target_memory_init(&memory, process->pid))
		return 0;
	int64_t own = process->log_read + (int64_t)(process->rows->len * sizeof(struct agent_row)) +
		      MIN(process->memory->hash_table_bytes, INT32_MAX * INT64_C(16));
	for (size_t i = 0; i < process->block_tables->len; i++)
		own += target_memory_count_touched(&memory, live_blocks_table_piece(process, i));
	return proc_files_resident_bytes(process->pid) - own;
}

void heap_timeline_read(struct heap_timeline *timeline, const struct agent_process *process)
{
	/* Threads hold back a little, and that must not make any point top the peak. */
	const struct agent_gauge *gauge = &process->memory->gauges[RESOURCE_HEAP];
	int64_t heap = gauge->live;
	heap = MIN(heap, gauge->peak);
	if (heap > 0 && heap != timeline->heap)
		add_point(process, "heap", clock_now(), timeline->heap = heap);
	int64_t rss = read_rss(process);
	if (rss > 0 && rss != timeline->rss)
		add_point(process, "rss", clock_now(), timeline->rss = rss);
}

void heap_timeline_finish(const struct snapshot *snapshot, const struct agent_process *process)
{
	int64_t now = clock_now();
	int64_t peak_time = process->memory->gauges[RESOURCE_HEAP].peak_time;
	if (snapshot->peak_bytes)
		add_point(process, "heap", CLAMP(peak_time, 0, now), snapshot->peak_bytes);
	add_point(process, "heap", now, snapshot->live_bytes);
}
