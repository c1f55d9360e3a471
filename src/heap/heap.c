#include "heap/heap.h"

#include "heap/leaks.h"
#include "heap/resident_watch.h"
#include "heap/unseen_memory.h"
#include "link/timer_samples.h"
#include "os/clock.h"
#include "recording/steps.h"
#include "text/units.h"

#define TIMELINE_INTERVAL (10 * NS_PER_MS)
/* Waking up and reading the timeline would cost a sampled program more than its hooks. */
#define SAMPLING_DRAIN_INTERVAL_MS 100
#define TIMELINE_POINTS 200
/* Watching may take this part of the time. */
#define EFFORT_DIVISOR 100
#define FILE_BYTES_PER_SAMPLE 8

struct heap {
	struct engine engine; /* comes first */
	struct agents *agents;
	struct snapshots snapshots;
	struct steps steps;
	int64_t timeline_due;
	int64_t resident_effort;
	struct footprint fork_bound; /* what a fork of any process so far can have inherited */
};

struct heap_process {
	struct snapshot snapshot;
	struct heap_timeline timeline;
	struct unseen_memory unseen;
	struct resident_watch resident;
	uint32_t leak_gap;    /* of the last search, if that had one */
	bool is_search_final; /* it came at what may be the process's end */
	bool is_ending;
	bool has_run_another;
};

static struct heap_process *state_of(struct agent_process *process)
{
	if (!process->engine_state) {
		struct heap_process *state = process->engine_state = g_new0(struct heap_process, 1);
		snapshot_init(&state->snapshot);
		resident_watch_init(&state->resident, process);
		state->snapshot.page_watch.has_mappings =
			process->memory->settings.features & AGENT_MMAP;
	}
	return process->engine_state;
}

static void begin(void *context, struct agent_process *process)
{
	struct heap_process *state = state_of(process);
	if (!process->hidden_allocator)
		return;
	unseen_memory_declare_hidden(&state->unseen, process);
	state->snapshot.page_watch.has_mappings = true;
}

static void take_snapshot(struct heap *heap, struct agent_process *process)
{
	struct heap_process *state = state_of(process);
	timer_samples_drain(process, &heap->agents->settings);
	snapshot_take(&heap->snapshots, &state->snapshot, process);
}

static int64_t take_step(void *context)
{
	struct heap *heap = context;
	uint64_t sample_count = heap->snapshots.sample_count;
	for (size_t i = 0; i < heap->agents->processes->len; i++)
		take_snapshot(heap, heap->agents->processes->pdata[i]);
	return (int64_t)(heap->snapshots.sample_count - sample_count) * FILE_BYTES_PER_SAMPLE;
}

static void read_timeline(struct heap *heap, struct agent_process *process)
{
	struct heap_process *state = state_of(process);
	heap_timeline_read(&state->timeline, process);
	/* IgProf's mode for slack counts no sizes to compare with. */
	if (heap->agents->settings.charge == CHARGE_SLACK)
		return;
	unseen_memory_check(&state->unseen, &state->timeline, process);
	state->snapshot.page_watch.has_mappings |= state->unseen.gap != 0;
	unseen_memory_bound_forks(&state->unseen, &state->timeline, process, &heap->fork_bound);
}

static void read_resident(struct heap *heap, struct agent_process *process)
{
	struct heap_process *state = state_of(process);
	resident_watch_read(&state->resident, &heap->snapshots, process, &state->unseen);
}

static void catch_up(struct engine *engine)
{
	struct heap *heap = (struct heap *)engine;
	for (size_t i = 0; i < heap->agents->processes->len; i++) {
		struct agent_process *process = heap->agents->processes->pdata[i];
		read_timeline(heap, process);
		take_snapshot(heap, process);
		read_resident(heap, process);
	}
}

static void read_timelines(struct heap *heap, int64_t now)
{
	int64_t effort = clock_read(CLOCK_THREAD_CPUTIME_ID);
	for (size_t i = 0; i < heap->agents->processes->len; i++)
		read_timeline(heap, heap->agents->processes->pdata[i]);
	effort = clock_read(CLOCK_THREAD_CPUTIME_ID) - effort;
	int64_t elapsed = now - heap->snapshots.recording->start;
	heap->timeline_due = now + MAX(MAX(TIMELINE_INTERVAL, elapsed / TIMELINE_POINTS),
				       effort * EFFORT_DIVISOR * 2);
	for (size_t i = 0; i < heap->agents->processes->len; i++) {
		struct agent_process *process = heap->agents->processes->pdata[i];
		struct heap_process *state = state_of(process);
		resident_watch_read_if_due(&state->resident, &heap->snapshots, process,
					   &state->unseen, &state->timeline,
					   &heap->resident_effort);
	}
}

/* A fork joins with its first allocation, so one that has not cannot have grown. */
static bool has_missed_fork(struct engine *engine, pid_t pid)
{
	struct heap *heap = (struct heap *)engine;
	if (heap->agents->settings.charge == CHARGE_SLACK ||
	    !unseen_memory_exceeds(pid, &heap->fork_bound))
		return false;
	read_timelines(heap, clock_now());
	return unseen_memory_exceeds(pid, &heap->fork_bound);
}

static void drain(struct engine *engine)
{
	struct heap *heap = (struct heap *)engine;
	agents_serve(heap->agents);
	if (!link_is_sweep_due(&heap->agents->link))
		return;
	if (agents_name_python_threads(heap->agents))
		engine->drain_interval_ms = 0;
	for (size_t i = 0; i < heap->agents->processes->len; i++) {
		agent_process_read_log(heap->agents->processes->pdata[i]);
		timer_samples_drain(heap->agents->processes->pdata[i], &heap->agents->settings);
	}
	int64_t now = clock_now();
	if (now >= heap->timeline_due)
		read_timelines(heap, now);
	steps_take_if_due(&heap->steps, heap->snapshots.recording, take_step, heap);
}

static bool wants_leaks(const struct heap *heap)
{
	return heap->agents->settings.features & AGENT_LEAKS;
}

/* A search's gap lasts until the next search. `flaw` may be NULL. */
static void renew_leak_gap(struct agent_process *process, const char *flaw, int64_t unsure_bytes)
{
	struct heap_process *state = state_of(process);
	struct recording *recording = process->recording;
	int64_t now = recording_moment(recording);
	if (state->leak_gap)
		((struct gap *)profile_change(recording->profile, PROFILE_GAPS, state->leak_gap))
			->end = now;
	struct gap gap = { .kind = GAP_NO_LEAK_SEARCH,
			   .process = process->row,
			   .subject = profile_process(recording->profile, process->row)->name,
			   .reason = flaw,
			   .start = now,
			   .size = unsure_bytes };
	state->leak_gap = !flaw		 ? 0
			  : unsure_bytes ? recording_gap(recording, gap)
					 : recording_warn_of_gap(recording, gap);
}

static void take_search(void *heap, struct agent_process *process, const struct leak_search *search)
{
	/* What a process leaves behind at exec is no leak. */
	if (search->blocks || !state_of(process)->has_run_another)
		renew_leak_gap(process, search->flaw, search->unsure_bytes);
	if (!search->blocks)
		return;
	take_snapshot(heap, process);
	snapshot_add_leaks(&((struct heap *)heap)->snapshots, &state_of(process)->snapshot, process,
			   search->blocks);
}

static void search_for_leaks(struct heap *heap, struct agent_process *process, uint64_t asker)
{
	leak_search_run(process, asker, state_of(process)->is_ending, take_search, heap);
}

/* A thread of `asking`, if that is not NULL, waits for this and has described itself at `asker`. */
static void search_all(struct heap *heap, const struct agent_process *asking, uint64_t asker)
{
	for (size_t i = 0; wants_leaks(heap) && i < heap->agents->processes->len; i++) {
		struct agent_process *process = heap->agents->processes->pdata[i];
		if (state_of(process)->is_ending || !process->memory->has_started)
			continue;
		state_of(process)->is_search_final = false;
		search_for_leaks(heap, process, process == asking ? asker : 0);
	}
}

static void prepare_mark(struct engine *engine)
{
	search_all((struct heap *)engine, NULL, 0);
	catch_up(engine);
}

static void serve(void *context, struct agent_process *process, struct link_message *message)
{
	const struct link_request *request = &message->request;
	if (request->type == REQUEST_UNTOUCHED) {
		message->reply.words[0] = page_use_count_untouched(process->pid, request->words[0],
								   request->words[1]);
		return;
	}
	struct heap *heap = context;
	struct heap_process *state = state_of(process);
	if (request->type == REQUEST_MARK || request->type == REQUEST_DUMP) {
		search_all(heap, process, request->words[0]);
		catch_up(&heap->engine);
		return;
	}
	/* The rest can be read when the process has gone, but its pages cannot. */
	read_timeline(heap, process);
	if (heap->snapshots.metrics.ids[ZERO_BYTES])
		take_snapshot(heap, process);
	else
		g_hash_table_unref(page_watch_measure(&state->snapshot.page_watch, process, false));
	if (request->type == REQUEST_EXIT)
		read_resident(heap, process);
	state->has_run_another |= request->type == REQUEST_EXEC;
	if (request->type == REQUEST_EXIT && wants_leaks(heap) && !state->is_ending) {
		state->is_search_final = true;
		state->is_ending = !request->words[1];
		search_for_leaks(heap, process, request->words[0]);
	}
}

static void finish(void *context, struct agent_process *process)
{
	struct heap *heap = context;
	struct heap_process *state = state_of(process);
	timer_samples_finish(heap->agents, process);
	take_snapshot(heap, process);
	heap_timeline_finish(&state->snapshot, process);
	if (wants_leaks(heap) && process->memory->has_started && !state->is_search_final &&
	    !state->has_run_another)
		renew_leak_gap(
			process,
			"it ended by SIGKILL, or in another way that Tally cannot catch; live-bytes has all that it left unfreed",
			0);
	unseen_memory_bound_forks(&state->unseen, &state->timeline, process, &heap->fork_bound);
	snapshot_deinit(&state->snapshot);
	resident_watch_deinit(&state->resident);
	g_clear_pointer(&process->engine_state, g_free);
}

static bool has_targets(struct engine *engine)
{
	const struct agents *agents = ((struct heap *)engine)->agents;
	return agents->processes->len || agents->awaited_execs->len;
}

static void stop(struct engine *engine)
{
	struct heap *heap = (struct heap *)engine;
	agents_serve(heap->agents);
	/* This must come while the hooks still see each free. */
	prepare_mark(engine);
	for (size_t i = 0; i < heap->agents->processes->len; i++)
		state_of(heap->agents->processes->pdata[i])->is_search_final = true;
	agents_stop(heap->agents);
	timer_samples_end(heap->agents);
}

static char *describe(struct engine *engine)
{
	const struct snapshots *all = &((struct heap *)engine)->snapshots;
	GString *text = g_string_new(all->metrics.are_sampled ? "about " : "");
	g_string_append_printf(text, "%s allocation%s · peak %s",
			       units_count(all->totals[ALLOC_COUNT]).text,
			       all->totals[ALLOC_COUNT] == 1 ? "" : "s",
			       units_value(all->highest_peak, "bytes").text);
	g_string_append_printf(text, " · %s unfreed",
			       units_value(all->totals[LIVE_BYTES], "bytes").text);
	if (all->metrics.ids[LEAKED_BYTES] &&
	    (all->totals[LEAKED_COUNT] || all->totals[REACHABLE_BYTES]))
		g_string_append_printf(text, " · %s leaked",
				       units_value(all->totals[LEAKED_BYTES], "bytes").text);
	if (all->bytes_under_cut_stacks)
		g_string_append_printf(text, " · %s under cut stacks",
				       units_share((double)all->bytes_under_cut_stacks /
						   (double)all->totals[ALLOC_BYTES])
					       .text);
	return g_string_free(text, false);
}

static void free_heap(struct engine *engine)
{
	agents_free(((struct heap *)engine)->agents);
	g_free(engine);
}

static void add_metrics(struct snapshots *all, const struct agent_settings *settings)
{
	heap_metrics_begin(&all->metrics, all->recording, settings);
	g_autofree char *distance = g_strdup_printf("%" G_GUINT64_FORMAT, settings->sample_bytes);
	if (settings->sample_bytes)
		recording_set(all->recording, "sample-bytes", distance);
}

struct engine *heap_new(struct recording *recording, const struct heap_options *options,
			GError **error)
{
	g_autofree struct heap *heap = g_new0(struct heap, 1);
	struct agent_settings settings = options->settings;
	settings.features |= AGENT_HEAP | (options->targets.program ? AGENT_FOR_LIFE : 0);
	recording_change_run(recording)->traits |=
		RUN_HAS_STEPS | (settings.features & AGENT_LEAKS ? RUN_SEARCHES_AT_MARKS : 0);
	heap->snapshots.recording = recording;
	add_metrics(&heap->snapshots, &settings);
	if (options->frequency)
		timer_samples_begin(recording, options->frequency, &settings);
	struct agents_listener listener = { .context = heap,
					    .serve = serve,
					    .finish = finish,
					    .observer = options->observer,
					    .begin = begin };
	heap->agents = agents_new(recording, &settings, &listener);
	if (!agents_start(heap->agents, &options->targets, error)) {
		agents_free(heap->agents);
		return NULL;
	}
	if (!options->targets.program)
		recording_note(
			recording,
			"Attached to a running process: all figures are growth since attaching, and leave out the blocks from before.");
	heap->engine = (struct engine){
		.fd = heap->agents->link.events,
		.variables = heap->agents->variables,
		.may_miss_targets = true,
		.drain_interval_ms = settings.sample_bytes && !options->frequency
					     ? SAMPLING_DRAIN_INTERVAL_MS
					     : 0,
		.drain = drain,
		.catch_up = prepare_mark,
		.has_targets = has_targets,
		.has_missed_fork = has_missed_fork,
		.stop = stop,
		.describe = describe,
		.free = free_heap,
	};
	return &g_steal_pointer(&heap)->engine;
}
