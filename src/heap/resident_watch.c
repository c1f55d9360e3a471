#include "heap/resident_watch.h"

#include "heap/resident_blocks.h"
#include "os/clock.h"

#define MIN_PAUSE (50 * NS_PER_MS)
#define MAX_PAUSE (2000 * NS_PER_MS)
#define MIN_GROWTH (INT64_C(16) << 20)
/* Smaller changes get no reading of their own. */
#define MIN_CHANGE (INT64_C(1) << 20)
#define CHANGE_DIVISOR 32
/* Readings may take these parts of the time. Those of a process at rest stay true for longer. */
#define EFFORT_DIVISOR 100
#define EFFORT_DIVISOR_AT_REST 25
#define EFFORT_AT_FIRST (20 * NS_PER_MS)

void resident_watch_init(struct resident_watch *watch, const struct agent_process *process)
{
	*watch = (struct resident_watch){ .pinned = g_array_new(false, true, sizeof(int64_t)),
					  .read_at = clock_now() };
	older_memory_init(&watch->older, process);
}

void resident_watch_deinit(struct resident_watch *watch)
{
	older_memory_deinit(&watch->older);
	g_array_unref(watch->pinned);
}

static GArray *list_own_mappings(struct agent_process *process)
{
	g_autoptr(GArray) spans = live_blocks_read_spans(process, &process->memory->mappings);
	g_autoptr(GArray) ranges = target_ranges_new();
	for (size_t i = 0; i < spans->len; i++) {
		const struct agent_span *span = &g_array_index(spans, struct agent_span, i);
		struct target_range pages = { target_page_start(span->start),
					      target_page_end(span->end) };
		g_array_append_val(ranges, pages);
	}
	target_ranges_merge(ranges);
	/* Thousands of neighbours are then looked at as one. */
	GArray *joined = target_ranges_new();
	for (size_t i = 0; i < ranges->len; i++)
		target_ranges_append(joined, target_ranges_at(ranges, i));
	return joined;
}

static void add_points(const struct resident_map *map, const struct agent_process *process,
		       int64_t time)
{
	for (enum resident_part part = 0; part < RESIDENT_FIGURE_COUNT; part++) {
		struct point point = { .series = resident_series(part),
				       .time = time,
				       .value = map->bytes[part],
				       .process = process->row };
		if (point.value > 0)
			profile_add_point(process->recording->profile, point);
	}
}

static void add_pinned(struct resident_watch *watch, struct snapshots *all,
		       struct agent_process *process, const int64_t *pinned, int64_t time)
{
	g_array_set_size(watch->pinned, process->rows->len);
	for (uint32_t row = 1; row < process->rows->len; row++) {
		int64_t *before = &g_array_index(watch->pinned, int64_t, row);
		if (pinned[row] != *before)
			snapshot_add_change(all, process, row, time, PINNED_BYTES,
					    pinned[row] - *before);
		*before = pinned[row];
	}
}

void resident_watch_read(struct resident_watch *watch, struct snapshots *all,
			 struct agent_process *process, const struct unseen_memory *unseen)
{
	/* In IgProf's other modes the table does not hold the blocks' sizes. */
	if (process->has_ended || process->memory->settings.charge != CHARGE_REQUESTED)
		return;
	SCOPED(target_memory) memory;
	if (!target_memory_init(&memory, process->pid))
		return;
	g_autoptr(GArray) own_mappings = list_own_mappings(process);
	struct resident_evidence evidence = {
		.older = &watch->older,
		.own_mappings = own_mappings,
		.has_unseen_blocks =
			unseen->has_unseen_blocks || process->memory->is_stopped_by_filter,
	};
	SCOPED(block_reader) reader;
	block_reader_init(&reader, process, &memory);
	SCOPED(resident_map) map;
	if (!resident_map_init(&map, &reader, &evidence))
		return;
	g_autofree int64_t *pinned = g_new0(int64_t, process->rows->len);
	if (process->sample_bytes)
		resident_blocks_estimate(&map, &reader);
	else
		resident_blocks_count(&map, &reader, pinned);
	if (reader.has_failed || !target_memory_is_still_there(&memory))
		return;
	/* Only its name tells operator new from its caller. */
	if (map.bytes[RESIDENT_PINNED])
		namer_wait_for_symbols(all->recording->namer);
	int64_t time = recording_moment(all->recording);
	add_points(&map, process, time);
	add_pinned(watch, all, process, pinned, time);
}

static bool differs(struct resident_level left, struct resident_level right, int64_t least)
{
	return llabs(left.resident - right.resident) >= least ||
	       llabs(left.heap - right.heap) >= least;
}

void resident_watch_read_if_due(struct resident_watch *watch, struct snapshots *all,
				struct agent_process *process, const struct unseen_memory *unseen,
				const struct heap_timeline *timeline, int64_t *effort)
{
	/* A sampled heap never comes to rest. */
	struct resident_level level = { .resident = timeline->memory.resident,
					.heap = process->sample_bytes ? 0 : timeline->heap };
	int64_t least = MAX(MIN_CHANGE, level.resident / CHANGE_DIVISOR);
	bool is_at_rest = !differs(level, watch->when_asked, MIN_CHANGE / CHANGE_DIVISOR);
	watch->when_asked = level;
	int64_t now = clock_now();
	int64_t elapsed = now - all->recording->start;
	int64_t allowed = is_at_rest ? EFFORT_AT_FIRST + elapsed / EFFORT_DIVISOR_AT_REST
				     : elapsed / EFFORT_DIVISOR;
	if (!differs(level, watch->when_read, least) || now - watch->read_at < MIN_PAUSE ||
	    *effort > allowed)
		return;
	/* The little time that there is for a busy process is saved up for its peak. */
	bool has_grown_much = level.resident > watch->when_read.resident +
						       watch->when_read.resident / 2 + MIN_GROWTH;
	if (!is_at_rest && !has_grown_much && now - watch->read_at < MAX_PAUSE)
		return;
	watch->when_read = level;
	watch->read_at = now;
	int64_t cpu_time = clock_read(CLOCK_THREAD_CPUTIME_ID);
	resident_watch_read(watch, all, process, unseen);
	*effort += clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_time;
}
