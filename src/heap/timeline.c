#include "heap/timeline.h"

#include "os/clock.h"

#define MIN_MISSED_PEAK (1 << 20)

static void add_point(const struct agent_process *process, const char *series, int64_t time,
		      int64_t value)
{
	struct point point = { series, recording_time(process->recording, time), value,
			       process->row };
	profile_add_point(process->recording->profile, point);
}

/* Leaves out what the agent adds. */
static void read_rss(struct heap_timeline *timeline, const struct agent_process *process)
{
	SCOPED(target_memory) memory;
	if (!target_memory_init(&memory, process->pid))
		return;
	timeline->memory = proc_files_memory(process->pid);
	timeline->block_table_bytes = 0;
	for (size_t i = 0; i < process->block_tables->len; i++)
		timeline->block_table_bytes +=
			target_memory_count_touched(&memory, live_blocks_table_piece(process, i));
	int64_t own = (int64_t)(process->rows->len * sizeof(struct agent_row)) +
		      MIN(process->memory->hash_table_bytes, INT32_MAX * INT64_C(16)) +
		      timeline->block_table_bytes;
	int64_t rss = timeline->memory.resident - own;
	int64_t highest = timeline->memory.highest_resident - own;
	int64_t now = clock_now();
	/* The kernel remembers a peak between two readings. It most likely came with the heap's. */
	if (highest > MAX(timeline->highest_rss, rss) + MIN_MISSED_PEAK) {
		int64_t time = process->memory->gauges[RESOURCE_HEAP].peak_time;
		add_point(process, "rss",
			  time > timeline->read_at && time < now ? time : now - NS_PER_US,
			  timeline->rss = highest);
	}
	timeline->highest_rss = MAX(timeline->highest_rss, highest);
	timeline->read_at = now;
	if (rss > 0 && rss != timeline->rss)
		add_point(process, "rss", now, timeline->rss = rss);
}

void heap_timeline_read(struct heap_timeline *timeline, const struct agent_process *process)
{
	/* Threads hold back a little, and that must not make any point top the peak. */
	const struct agent_gauge *gauge = &process->memory->gauges[RESOURCE_HEAP];
	int64_t heap = gauge->live;
	heap = MAX(MIN(heap, gauge->peak), 0);
	if (heap != timeline->heap)
		add_point(process, "heap", clock_now(), timeline->heap = heap);
	read_rss(timeline, process);
}

void heap_timeline_finish(const struct snapshot *snapshot, const struct agent_process *process)
{
	int64_t now = clock_now();
	int64_t peak_time = process->memory->gauges[RESOURCE_HEAP].peak_time;
	if (snapshot->peak_bytes)
		add_point(process, "heap", CLAMP(peak_time, 0, now), snapshot->peak_bytes);
	add_point(process, "heap", now, snapshot->live_bytes);
}
