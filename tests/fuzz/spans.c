/* Targets for the log that tally.h writes, and for the search of a binary for spans. */
#include <string.h>
#include <unistd.h>

#include "../unit/tools.h"
#include "spans/anchors.h"
#include "spans/probe_plan.h"
#include "targets.h"

/* An input fills these parts of a log in turn. */
struct log_parts {
	uint8_t counts[offsetof(struct tally_log_, keys)];
	uint64_t key;
	struct tally_slot_ slot;
	struct tally_record_ records[4];
};

static void put(const struct span_log *log, size_t place, const void *bytes, size_t size)
{
	g_assert_cmpint(pwrite(log->fd, bytes, size, (off_t)place), ==, size);
}

static bool run_span_log(GBytes *input)
{
	struct log_parts parts = { 0 };
	memcpy(&parts, g_bytes_get_data(input, NULL), MIN(g_bytes_get_size(input), sizeof(parts)));
	AUTO(recording) recording = recording_new("record", "", "/dev/null", NULL, NULL);
	SCOPED(span_batch) batch;
	span_batch_init(&batch, recording);
	g_autoptr(GHashTable) joined = g_hash_table_new(NULL, NULL);
	struct span_log_host host = { .batch = &batch, .joined = joined };
	tick_clock_init(&host.clock);
	struct span_log log;
	g_assert_true(span_log_create(&log, &host));

	/* Times count from the start of the recording, or none would lie within it. */
	parts.slot.start += host.clock.first.ticks;
	for (size_t i = 0; i < G_N_ELEMENTS(parts.records); i++) {
		parts.records[i].start += host.clock.first.ticks;
		parts.records[i].end += host.clock.first.ticks;
	}
	put(&log, 0, parts.counts, sizeof(parts.counts));
	put(&log, offsetof(struct tally_log_, keys), &parts.key, sizeof(parts.key));
	put(&log, offsetof(struct tally_log_, slots), &parts.slot, sizeof(parts.slot));
	put(&log, sizeof(struct tally_log_), parts.records, sizeof(parts.records));
	span_log_drain(&log);
	span_log_conclude(&log);
	span_batch_flush(&batch, true);
	close(log.fd);

	table_for_each(id, &recording->profile->tables[PROFILE_SPANS]) {
		const struct timed_span *span = profile_timed_span(recording->profile, id);
		g_assert_true(span->thread && span->weight && *span->name);
		g_assert_true(span->start_ns >= 0 && span->duration_ns >= 0);
	}
	return profile_count(recording->profile, PROFILE_SPANS) > 1;
}

static void add_span_log_seeds(GPtrArray *seeds)
{
	const uint32_t no_thread = (1 << TALLY_TID_BITS_) - 1;
	struct log_parts parts = {
		.counts[offsetof(struct tally_log_, head)] = 2,
		.key = no_thread,
		.slot = { .start = 100000, .name = "open" },
		.records = { { 1, 100000, 200000, no_thread, TALLY_KIND_SPAN_, .name = "span" },
			     { 2, 200000, 200000, no_thread, TALLY_KIND_MARK_, .name = "mark" } },
	};
	g_ptr_array_add(seeds, g_bytes_new(&parts, sizeof(parts)));
}

const struct fuzz_target fuzz_span_log = { "span_log", run_span_log, add_span_log_seeds };

static bool run_probes(GBytes *input)
{
	AUTO(image_file)
	file = image_file_from_bytes(g_bytes_get_data(input, NULL), g_bytes_get_size(input),
				     "/nowhere/input");
	if (!file)
		return false;
	anchors_find_in(file);
	SCOPED(probe_planner) planner;
	probe_planner_init(&planner, (char *[]){ "malloc", "free", "pool::get", "get<int>", NULL },
			   &(struct debug_search){ 0 });
	g_autoptr(GArray) points = probe_planner_plan(&planner, file).points;
	for (size_t i = 0; i < points->len; i++)
		g_assert_cmpuint(g_array_index(points, struct probe_point, i).offset, <,
				 g_bytes_get_size(input));
	g_ptr_array_unref(probe_planner_list_shortfalls(&planner));
	return points->len;
}

static void add_probes_seeds(GPtrArray *seeds)
{
	seeds_add_file(seeds, tool_build("gcc " SPECIMEN_FLAGS, "../fuzz/allocators.S"));
}

const struct fuzz_target fuzz_probes = { "probes", run_probes, add_probes_seeds };
