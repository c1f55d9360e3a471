/* Targets for what the agent and the translator write, all of which the program can overwrite. */
#include <string.h>
#include <unistd.h>

#include "../unit/python_specimen.h"
#include "../unit/sharing_specimen.h"
#include "commands.h"
#include "count/costs.h"
#include "count/metrics.h"
#include "count/reading.h"
#include "heap/snapshot.h"
#include "heap/timeline.h"
#include "link/link.h"
#include "link/timer_samples.h"
#include "os/clock.h"
#include "profile/column.h"
#include "targets.h"

/* Above every pid, so that no process is looked at. */
#define NO_PROCESS 0x3fffffff
#define ROWS 4096
#define MAX_PART_SIZE (64 << 10)
#define MAX_TICKS 16
#define FRAMES_ADDRESS 0x1000

/* An input is a row of parts, each after a varint of its size. */
static struct cursor take_part(struct cursor *input, size_t room)
{
	uint64_t size = cursor_uleb(input);
	return cursor_take(input, MIN(size, MIN(cursor_left(input), room)));
}

static size_t copy_part(struct cursor *input, void *to, size_t room)
{
	struct cursor part = take_part(input, MIN(room, MAX_PART_SIZE));
	if (cursor_left(&part))
		memcpy(to, part.at, cursor_left(&part));
	return cursor_left(&part);
}

static void put_part(GByteArray *out, const void *bytes, size_t size)
{
	column_put_varint(out, size);
	g_byte_array_append(out, bytes, size);
}

/* Frees the recording. Returns whether it has any cost. */
static bool check_recording(struct recording *recording)
{
	while (!recording_wait_for_names(recording, NS_PER_SECOND))
		continue;
	recording_gather(recording);
	check_profile(recording->profile);
	bool has_cost = samples_total(recording->profile, 1);
	g_assert_true(recording_finish(recording, NULL));
	recording_free(recording);
	return has_cost;
}

static struct pool_part new_part(struct pools *pools, size_t size)
{
	struct pool_part part;
	g_assert_true(pool_take(pools_add(pools), 0, size, false, &part));
	return part;
}

static struct module *hold_missing_file(struct recording *recording)
{
	struct module *module = modules_get(
		recording->modules,
		&(struct map_event){
			.pid = NO_PROCESS, .start = 0x1000, .end = 0x2000, .path = "/x" });
	module->mapping_count++;
	return module;
}

static void fill_agent_memory(struct agent_process *process, struct cursor *input)
{
	struct agent_memory *memory = process->memory;
	struct agent_row *rows = agent_rows(memory);
	memory->log_size =
		copy_part(input, process->log.place.records, process->log.place.capacity);
	copy_part(input, rows + 1, (process->row_capacity - 1) * sizeof(*rows));
	memory->ticks_read = 0;
	memory->ticks_written =
		copy_part(input, memory->ticks, MAX_TICKS * sizeof(*memory->ticks)) /
		sizeof(*memory->ticks);
	copy_part(input, memory->gauges, sizeof(memory->gauges));
	copy_part(input, &memory->large_blocks, sizeof(memory->large_blocks));
	copy_part(input, &memory->mappings, sizeof(memory->mappings));
}

static bool run_agent(GBytes *bytes)
{
	struct cursor input = cursor_over(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
	struct recording *recording = recording_new("heap", "", "/dev/null", NULL, NULL);
	struct snapshots all = { .recording = recording };
	struct agent_settings settings = { .features = AGENT_HEAP };
	heap_metrics_add(&all.metrics, recording, ALLOC_BYTES, FD_OPEN);
	timer_samples_begin(recording, 100, &settings);
	SCOPED(pools) pools;
	pools_init(&pools);
	struct agent_process *process =
		agent_process_new(recording, NO_PROCESS, &settings, ROWS,
				  new_part(&pools, agent_process_memory_size(ROWS)));
	struct module *module = hold_missing_file(recording);
	agent_process_add_file(process, module, FILE_ORDINARY);
	process->python.live = live_python_fork(&(struct live_python){
		.runtime = python_specimen_runtime(fuzz_digest(bytes) % SPECIMEN_KINDS),
		.module = module });
	process->row = link_enter_process(recording, NO_PROCESS, 0);
	SCOPED(snapshot) snapshot;
	snapshot_init(&snapshot);
	struct heap_timeline timeline = { 0 };
	/* A snapshot holds the changes since the last. */
	for (int round = 0; round < 2 && cursor_left(&input); round++) {
		fill_agent_memory(process, &input);
		timer_samples_drain(process, &settings);
		snapshot_take(&all, &snapshot, process);
		heap_timeline_read(&timeline, process);
	}
	heap_timeline_finish(&snapshot, process);
	bool is_sound = !process->log.is_damaged;
	agent_process_free(process);
	return check_recording(recording) && is_sound;
}

#define HEAD(type, member)               \
	{                                \
		type, sizeof(log.member) \
	}

static void add_agent_seeds(GPtrArray *seeds)
{
	struct {
		struct agent_site_record site;
		struct agent_bytes_record bytes;
		struct agent_python_code_record code;
		struct agent_site_record python_site;
		struct agent_node_record nodes[2];
		struct agent_thread_record thread, renamed;
		struct agent_row_record rows[2];
		struct agent_block_table_record table;
	} log = {
		{ HEAD(RECORD_SITE, site), 0x10, 1, true },
		{ HEAD(RECORD_BYTES, bytes), .size = 7, .bytes = "fa.py\xef\x02" },
		{ HEAD(RECORD_PYTHON_CODE, code), .code = { .parts = { { .size = 1, .width = 1 },
								       { .size = 4, .width = 1 },
								       { .size = 2, .width = 1 } },
							    .first_line = 1 } },
		{ HEAD(RECORD_SITE, python_site), .offset = UINT64_C(1) << 32,
		  .file = SITE_OF_PYTHON },
		{ { HEAD(RECORD_NODE, nodes[0]), ROOT_ENTRY, 1 },
		  { HEAD(RECORD_NODE, nodes[1]), ROOT_COUNT, 2 } },
		{ HEAD(RECORD_THREAD, thread), .tid = 7, .name = "main" },
		{ HEAD(RECORD_THREAD_NAME, renamed), .tid = 7, .name = "worker" },
		{ { HEAD(RECORD_ROW, rows[0]), ROOT_COUNT + 1, 1, ROW_OWN, RESOURCE_HEAP, 5 },
		  { HEAD(RECORD_ROW, rows[1]), 1, 1, ROW_RELEASES, RESOURCE_HEAP, 5 } },
		{ HEAD(RECORD_BLOCK_TABLE, table), 0x10000, 0x20000, false },
	};
	struct agent_row rows[] = { { 64, 2, 64, 32, 32, 1, 8, 2, 1 }, { .live_bytes = -32 } };
	struct agent_tick tick = { .time = 1, .node = ROOT_COUNT, .thread = 1, .periods = 2 };
	struct agent_gauge gauge = { 32, 64, 1, 64, 1 };
	struct {
		uint32_t version, count, root;
		struct agent_span span;
	} spans = { 0, 1, 1, { 0x100000, 0x200000, .row = 1 } };
	GByteArray *seed = g_byte_array_new();
	for (int round = 0; round < 2; round++, rows[0].bytes++) {
		put_part(seed, &log, sizeof(log));
		put_part(seed, rows, sizeof(rows));
		put_part(seed, &tick, sizeof(tick));
		put_part(seed, &gauge, offsetof(struct agent_gauge, epoch) + sizeof(gauge.epoch));
		put_part(seed, &spans, sizeof(spans));
		put_part(seed, &spans, sizeof(spans));
	}
	seeds_add_array(seeds, seed);
}

const struct fuzz_target fuzz_agent = { "agent", run_agent, add_agent_seeds };

static struct pool_part make_area(struct pools *pools, struct cursor *input)
{
	static const off_t places[] = { 0, AREA_FIRST_COUNTER, AREA_FRAMES, AREA_FRAME_EVENTS };
	struct pool_part area = new_part(pools, AREA_SIZE);
	for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
		struct cursor part = take_part(input, MAX_PART_SIZE);
		if (cursor_left(&part))
			g_assert_cmpint(
				pwrite(area.pool->fd, part.at, cursor_left(&part), places[i]), >,
				0);
	}
	return area;
}

/* The first byte chooses the settings. */
static bool run_translator(GBytes *bytes)
{
	struct cursor input = cursor_over(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
	uint8_t choices = cursor_u8(&input);
	struct count_settings settings = { .simulates_caches = choices & 1,
					   .simulates_branches = choices & 2,
					   .times_system_calls = choices & 4 };
	struct recording *recording = recording_new("count", "", "/dev/null", NULL, NULL);
	count_metrics_add(&settings, recording);
	struct costs *costs = costs_new(recording, &settings, choices & 8);
	struct known_log *log = count_log_new(recording, &settings, NULL);
	SCOPED(pools) pools;
	pools_init(&pools);
	g_assert_true(count_log_share(log, 1, new_part(&pools, COUNT_LOG_SIZE)));
	count_log_add_file(log, hold_missing_file(recording));
	log->shared->size = copy_part(&input, log->shared->records, MAX_PART_SIZE);
	struct pool_part area = make_area(&pools, &input);
	g_autoptr(GArray) readings = readings_of_area(&area, log->event_slots);
	costs_add(costs, log, readings, 0, NULL);
	bool is_sound = !log->reader.is_damaged;
	count_log_free(log);
	costs_free(costs);
	return check_recording(recording) && is_sound;
}

static void put_log(GByteArray *seed, uint32_t stride, bool has_events)
{
	struct seed_log {
		struct count_trace_record trace;
		struct count_instruction instructions[3];
		struct count_counter_record counters[COUNTER_EVENTS + 1];
	} log = {
		{ { COUNT_RECORD_TRACE, offsetof(struct seed_log, counters) },
		  .offset = 0x10,
		  .file = 1,
		  .count = 3 },
		.instructions = { { 1, 1, 0 }, { 5, 0, 1 }, { 2, 0, 0 } },
	};
	for (unsigned kind = 0; kind <= COUNTER_EVENTS; kind++)
		log.counters[kind] =
			(struct count_counter_record){ HEAD(COUNT_RECORD_COUNTER, counters[0]),
						       AREA_FIRST_COUNTER + kind * stride,
						       .trace = 1,
						       .target = 1,
						       .kind = kind,
						       .executed = 1 + kind % 3 };
	put_part(seed, &log, sizeof(log) - (has_events ? 0 : sizeof(log.counters[0])));
}

static void add_translator_seeds(GPtrArray *seeds)
{
	for (uint8_t choices = 8; choices <= 10; choices += 2) {
		GByteArray *seed = g_byte_array_append(g_byte_array_new(), &choices, 1);
		uint32_t stride = counter_size(COUNTER_ARC, choices & 2 ? 4 : 0);
		put_log(seed, stride, choices & 2);
		struct area header = { .total = 100,
				       .root = (void *)FRAMES_ADDRESS,
				       .top = (void *)FRAMES_ADDRESS,
				       .context = AREA_FIRST_COUNTER + COUNTER_CONTEXT * stride };
		put_part(seed, &header, offsetof(struct area, borrowed));
		int64_t counters[(COUNTER_EVENTS + 1) * 12];
		for (size_t i = 0; i < G_N_ELEMENTS(counters); i++)
			counters[i] = (int64_t)i + 1;
		put_part(seed, counters, (size_t)(COUNTER_EVENTS + 1) * stride);
		struct frame_state frame = { .arc = AREA_FIRST_COUNTER + COUNTER_ARC * stride };
		put_part(seed, &frame, sizeof(frame));
		put_part(seed, &(struct frame_events){ { 1 } }, sizeof(struct frame_events));
		seeds_add_array(seeds, seed);
	}
}

const struct fuzz_target fuzz_translator = { "translator", run_translator, add_translator_seeds };

/* What a step of the input does with the part that follows it. */
enum sharing_step {
	STEP_FLUSH,
	STEP_LEAVE,
	STEP_KEEP, /* in the outbox, until the process ends */
	STEP_TABLE,
	STEP_BLOCKS,
	STEP_REUSES,
	STEP_HEADER,
	STEP_ZERO,
	STEP_COUNT
};

static void take_sharing_step(struct sharing_specimen *specimen, struct cursor *input)
{
	uint8_t choice = cursor_u8(input);
	enum sharing_step step = choice % STEP_COUNT;
	unsigned thread = choice / STEP_COUNT % SHARING_THREADS;
	struct sharing_memory *memory = specimen->memories[thread];
	uint32_t *zero_count = &specimen->process->log->shared->zero_count;
	if (step <= STEP_KEEP)
		memory->outbox_used =
			copy_part(input, memory->outbox, sizeof(memory->outbox)) / sizeof(uint64_t);
	else if (step == STEP_TABLE)
		copy_part(input, memory->table, sizeof(memory->table));
	else if (step == STEP_BLOCKS)
		copy_part(input, memory->blocks, sizeof(memory->blocks));
	else if (step == STEP_REUSES)
		copy_part(input, memory->reuses, sizeof(memory->reuses));
	else if (step == STEP_HEADER)
		copy_part(input, &memory->losses, sizeof(memory->losses) + sizeof(uint64_t));
	else
		copy_part(input, zero_count, sizeof(*zero_count));
	if (step <= STEP_LEAVE)
		sharing_specimen_ask(specimen, thread,
				     step == STEP_FLUSH ? SHARING_FLUSH : SHARING_LEAVE);
}

static bool run_sharing(GBytes *bytes)
{
	struct cursor input = cursor_over(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
	struct sharing_specimen specimen;
	sharing_specimen_init(&specimen);
	while (cursor_left(&input))
		take_sharing_step(&specimen, &input);
	struct sharing_verdict verdict = sharing_specimen_finish(&specimen);
	check_profile(specimen.recording->profile);
	bool has_findings = verdict.false_accesses || verdict.true_accesses;
	if (has_findings && commands_are_due(bytes)) {
		g_autoptr(GBytes) file = export_as(specimen.recording->profile, "tally");
		commands_run(file);
	}
	sharing_specimen_deinit(&specimen);
	return has_findings && !verdict.has_gap;
}

static void put_sharing_step(GByteArray *seed, unsigned thread, enum sharing_step step,
			     const void *bytes, size_t size)
{
	g_byte_array_append(seed, &(uint8_t){ thread * STEP_COUNT + step }, 1);
	put_part(seed, bytes, size);
}

static void put_sharing_thread(GByteArray *seed, unsigned thread, enum block_kind kind)
{
	struct access_sum sum = { .line = 0x10000,
				  .starts = UINT64_C(1) << 8 * thread | UINT64_C(1) << 62,
				  .busy_until = 9 + SHARING_BUSY_SPAN,
				  .site = sharing_specimen_site(thread, sizeof(int), thread),
				  .count = 1000 };
	struct block_description block = {
		.id = 7, .start = sum.line, .size = 128, .kind = kind, .callers = { 0x1010 }
	};
	struct block_reuses reuses = { .id = block.id, .count = 1 };
	struct {
		struct segment_description description;
		uint64_t clock[2];
	} segment = { { .lane = thread, .lane_count = 2, .is_counted = true }, { 1, 2 } };
	struct open_frame frame = { .returns_to = 0x1010, .sp = sum.line, .cfa = sum.line + 32 };
	g_autofree struct sharing_memory *memory = g_new0(struct sharing_memory, 1);
	sharing_specimen_send(memory, SHARING_SEGMENT, &segment, sizeof(segment));
	sharing_specimen_send(memory, SHARING_BLOCK, &block, sizeof(block));
	sharing_specimen_send(memory, SHARING_REUSES, &reuses, sizeof(reuses));
	sharing_specimen_send(memory, SHARING_FRAME, &frame, sizeof(frame));
	sharing_specimen_send(memory, SHARING_SUM, &sum, sizeof(sum));
	memory->outbox[memory->outbox_used++] = block.id;
	put_sharing_step(seed, thread, STEP_TABLE, &sum, sizeof(sum));
	put_sharing_step(seed, thread, STEP_BLOCKS, &(uint64_t){ kind ? block.id : 0 },
			 sizeof(uint64_t));
	put_sharing_step(seed, thread, STEP_REUSES, &reuses, sizeof(reuses));
	put_sharing_step(seed, thread, thread % (STEP_KEEP + 1), memory->outbox,
			 memory->outbox_used * sizeof(uint64_t));
}

static void add_sharing_seeds(GPtrArray *seeds)
{
	for (enum block_kind kind = 0; kind <= BLOCK_OF_STACK; kind++) {
		GByteArray *seed = g_byte_array_new();
		for (unsigned thread = 0; thread < SHARING_THREADS; thread++)
			put_sharing_thread(seed, thread, kind);
		seeds_add_array(seeds, seed);
	}
}

const struct fuzz_target fuzz_sharing = { "sharing", run_sharing, add_sharing_seeds };
