#include "stat/counters.h"

#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "events/access.h"
#include "os/clock.h"
#include "record/sampler.h"
#include "record/sideband.h"
#include "unwind/cursor.h"

#define RING_SIZE (64 << 10)
#define SWITCH_RING_SIZE (512 << 10)
#define MIN_RING_SIZE (4 << 10)

_Static_assert(EVENT_MAX_COUNT <= COUNTS_MAX_EVENTS, "each event has a column");

/*
 * An inherited counter tells a thread's own count only when the thread ends. To know it earlier,
 * each thread gets counters of its own as soon as we hear of it, and its first moments are missed.
 */
struct counters {
	struct engine engine; /* comes first */
	struct recording *recording;
	struct counters_options options;
	struct follower follower;
	struct perf_events sideband;
	struct perf_events switches; /* for the two events that the kernel keeps from most users */
	struct perf_events anchor;
	struct perf_events events[EVENT_MAX_COUNT];
	GArray *rows;	       /* with what no descriptor has, or without what it has of others */
	GHashTable *places;    /* from a key to its row's index plus one */
	GHashTable *owners;    /* from a descriptor's id to its thread */
	GHashTable *last_cpus; /* from a thread to its CPU plus one */
	int64_t start;
	int64_t end;
};

static bool is_from_switches(const struct event_spec *spec)
{
	return event_is_in_kernel_only(spec) && spec->encoding.type == PERF_TYPE_SOFTWARE &&
	       !spec->in_user && !spec->in_kernel;
}

bool counters_negotiate(struct event_spec *spec, GError **error)
{
	if (spec->period)
		return error_set(error, 0, "a period is for sampling; leave out the @");
	bool has_other_way = event_is_in_kernel_only(spec) &&
			     spec->encoding.type == PERF_TYPE_SOFTWARE && spec->in_kernel &&
			     sampler_is_allowed(NULL);
	if (event_negotiate(spec, EVENT_FOR_COUNTING, has_other_way ? NULL : error))
		return true;
	spec->in_user = spec->in_kernel = false;
	spec->has_chosen_level = true;
	return has_other_way;
}

static bool has_own_counters(const struct counters *counters)
{
	return counters->options.by == COUNTS_BY_THREAD && counters->options.is_read_meanwhile;
}

/* Many kernels, such as 6.1, never tell. */
static bool kernel_tells_final_counts(void)
{
	SCOPED(perf_events) probe;
	perf_events_init(&probe, NULL);
	probe.attributes.inherit_stat = 1;
	probe.ring_size = probe.min_ring_size = MIN_RING_SIZE;
	pid_t child = perf_events_attach(&probe, 0, NULL) ? fork() : -1;
	if (!child)
		_exit(0);
	return child > 0 && waitpid(child, NULL, 0) == child &&
	       perf_ring_peek((struct perf_ring *)probe.rings->data);
}

static size_t find_row(struct counters *counters, uint32_t tid, uint32_t cpu)
{
	const uint32_t keys[] = {
		[COUNTS_IN_ALL] = 0, [COUNTS_BY_THREAD] = tid, [COUNTS_BY_CPU] = cpu
	};
	uint32_t key = keys[counters->options.by];
	size_t place =
		GPOINTER_TO_SIZE(g_hash_table_lookup(counters->places, GUINT_TO_POINTER(key)));
	if (!place) {
		place = g_array_append_vals(counters->rows, &(struct counts_row){ .key = key }, 1)
				->len;
		g_hash_table_insert(counters->places, GUINT_TO_POINTER(key),
				    GSIZE_TO_POINTER(place));
	}
	const struct live_thread *thread = counters->options.by == COUNTS_BY_THREAD
						   ? tasks_find(counters->recording->tasks, tid)
						   : NULL;
	struct counts_row *row = &g_array_index(counters->rows, struct counts_row, place - 1);
	if (thread) {
		row->pid = thread->process->pid;
		g_strlcpy(row->name,
			  profile_thread(counters->recording->profile, thread->row)->name,
			  sizeof(row->name));
	}
	return place - 1;
}

static void add(struct counters *counters, uint32_t tid, uint32_t cpu, size_t event, double amount)
{
	size_t row = find_row(counters, tid, cpu);
	g_array_index(counters->rows, struct counts_row, row).values[event] += amount;
}

static void take_switch(struct counters *counters, uint32_t tid, const struct perf_ring *ring)
{
	bool is_leaving = ring->next->misc & PERF_RECORD_MISC_SWITCH_OUT;
	uint32_t last_cpu =
		GPOINTER_TO_UINT(g_hash_table_lookup(counters->last_cpus, GUINT_TO_POINTER(tid)));
	g_hash_table_insert(counters->last_cpus, GUINT_TO_POINTER(tid),
			    GUINT_TO_POINTER(ring->cpu + 1));
	for (size_t i = 0; i < counters->options.events->len; i++) {
		const struct event_spec *spec = event_specs_at(counters->options.events, i);
		if (is_from_switches(spec))
			add(counters, tid, ring->cpu, i,
			    event_is_software(spec, PERF_COUNT_SW_CONTEXT_SWITCHES)
				    ? is_leaving
				    : last_cpu && last_cpu != ring->cpu + 1);
	}
}

static void take_final_count(struct counters *counters, uint32_t tid, struct cursor *body,
			     const struct perf_ring *ring)
{
	double count = (double)cursor_u64(body);
	cursor_bytes(body, 2 * sizeof(uint64_t)); /* the times */
	void *owner = g_hash_table_lookup(counters->owners, GSIZE_TO_POINTER(cursor_u64(body)));
	add(counters, tid, ring->cpu, ring->events - counters->events, count);
	add(counters, GPOINTER_TO_UINT(owner), ring->cpu, ring->events - counters->events, -count);
}

static void take_life(struct counters *counters, uint32_t tid, bool is_birth)
{
	find_row(counters, tid, 0);
	g_hash_table_remove(counters->last_cpus, GUINT_TO_POINTER(tid));
	for (size_t i = 0; has_own_counters(counters) && i < counters->options.events->len; i++) {
		struct perf_events *events = &counters->events[i];
		events->attributes.enable_on_exec = 0;
		g_autoptr(GError) error = NULL;
		if (is_birth && !is_from_switches(event_specs_at(counters->options.events, i)) &&
		    !perf_events_attach(events, (pid_t)tid, &error))
			recording_warn(counters->recording, "Some threads are not counted: %s.",
				       error->code == ESRCH ? "they ended too soon"
							    : error->message);
		for (size_t j = 0; !is_birth && j < events->descriptors->len; j++) {
			if (perf_events_descriptor(events, j)->tid == (pid_t)tid)
				add(counters, tid, 0, i,
				    (double)perf_descriptor_read(perf_events_descriptor(events, j))
					    .count);
		}
		if (!is_birth)
			perf_events_detach(events, (pid_t)tid);
	}
}

static void take_record(struct counters *counters, const struct perf_ring *ring)
{
	const struct perf_event_header *record = ring->next;
	struct cursor body = cursor_over(record + 1, record->size - sizeof(*record));
	cursor_u32(&body); /* the process */
	uint32_t second = cursor_u32(&body);
	if (record->type == PERF_RECORD_SWITCH)
		take_switch(counters, second, ring);
	else if (record->type == PERF_RECORD_READ)
		take_final_count(counters, second, &body, ring);
	else if (record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_EXIT)
		take_life(counters, cursor_u32(&body), record->type == PERF_RECORD_FORK);
	if (record->type == PERF_RECORD_LOST)
		recording_warn(
			counters->recording,
			"Tally fell behind the kernel's reports of threads, so the counts of threads and switches are inexact.");
	else if (ring->events == &counters->sideband)
		sideband_apply(counters->recording, record, ring->next_time);
}

static void drain(struct engine *engine)
{
	struct counters *counters = (struct counters *)engine;
	int64_t horizon = clock_now();
	follower_look(&counters->follower);
	for (struct perf_ring *ring;
	     (ring = follower_earliest(&counters->follower)) && ring->next_time <= horizon;
	     perf_ring_advance(ring))
		take_record(counters, ring);
}

static void take_sideband(void *engine)
{
	drain(engine);
}

struct counts *counters_read(struct engine *engine)
{
	struct counters *counters = (struct counters *)engine;
	size_t event_count = counters->options.events->len;
	for (size_t event = 0; event < event_count; event++) {
		for (size_t i = 0; i < counters->events[event].descriptors->len; i++)
			find_row(counters, perf_events_descriptor(&counters->events[event], i)->tid,
				 perf_events_descriptor(&counters->events[event], i)->cpu);
	}
	struct counts *counts = g_malloc(counts_size(counters->rows->len));
	*counts = (struct counts){ (counters->end ?: clock_now()) - counters->start, .runs = 1,
				   .row_count = counters->rows->len };
	memcpy(counts->rows, counters->rows->data, counts->row_count * sizeof(*counts->rows));
	for (size_t event = 0; event < event_count; event++) {
		const struct perf_events *events = &counters->events[event];
		for (size_t i = 0; i < events->descriptors->len; i++) {
			const struct perf_descriptor *descriptor =
				perf_events_descriptor(events, i);
			counts->rows[find_row(counters, descriptor->tid, descriptor->cpu)]
				.values[event] += (double)perf_descriptor_read(descriptor).count;
		}
		struct perf_reading whole =
			event_needs_counter(event_specs_at(counters->options.events, event))
				? perf_events_read(events)
				: (struct perf_reading){ 0 };
		counts->enabled[event] = (double)whole.enabled;
		counts->running[event] = (double)whole.running;
	}
	return counts;
}

static bool has_targets(struct engine *engine)
{
	return follower_has_targets(&((struct counters *)engine)->follower);
}

static void stop(struct engine *engine)
{
	struct counters *counters = (struct counters *)engine;
	follower_disable(&counters->follower);
	counters->end = clock_now();
	drain(engine);
}

static char *describe(struct engine *engine)
{
	return g_strdup("counting");
}

static void free_counters(struct engine *engine)
{
	struct counters *counters = (struct counters *)engine;
	for (size_t i = 0; i < counters->options.events->len; i++)
		perf_events_deinit(&counters->events[i]);
	perf_events_deinit(&counters->sideband);
	perf_events_deinit(&counters->switches);
	perf_events_deinit(&counters->anchor);
	follower_deinit(&counters->follower);
	g_array_unref(counters->rows);
	g_hash_table_unref(counters->places);
	g_hash_table_unref(counters->owners);
	g_hash_table_unref(counters->last_cpus);
	g_free(counters);
}

static void prepare_events(struct counters *counters)
{
	enum counts_grouping by = counters->options.by;
	perf_events_init(&counters->sideband, NULL);
	follower_add_sideband(&counters->follower, &counters->sideband);
	/* Only the records of threads are needed, and only counters of their own are in a hurry. */
	counters->sideband.attributes.mmap = counters->sideband.attributes.mmap2 = 0;
	if (counters->options.targets.is_machine)
		counters->sideband.attributes.task = counters->sideband.attributes.comm = 0;
	counters->sideband.attributes.wakeup_watermark = has_own_counters(counters);
	/*
	 * The kernel swaps the events of a parent and a child that have the same ones, and their
	 * counts by position, though the two are in different orders. One that is not inherited
	 * prevents that.
	 */
	perf_events_init(&counters->anchor, NULL);
	counters->anchor.attributes.inherit = 0;
	if (by == COUNTS_BY_THREAD)
		follower_add(&counters->follower, &counters->anchor);
	perf_events_init(&counters->switches, NULL);
	counters->switches.ring_size = SWITCH_RING_SIZE;
	counters->switches.min_ring_size = MIN_RING_SIZE;
	for (size_t i = 0; i < counters->options.events->len; i++) {
		const struct event_spec *spec = event_specs_at(counters->options.events, i);
		struct perf_events *events = &counters->events[i];
		perf_events_init(events, spec);
		events->is_per_cpu |= by == COUNTS_BY_CPU;
		events->attributes.inherit = !has_own_counters(counters);
		events->attributes.inherit_stat =
			by == COUNTS_BY_THREAD && !has_own_counters(counters);
		events->ring_size = events->attributes.inherit_stat ? RING_SIZE : 0;
		events->min_ring_size = MIN_RING_SIZE;
		if (is_from_switches(spec))
			counters->switches.attributes.context_switch = 1;
		else
			follower_add(&counters->follower, events);
	}
	if (counters->switches.attributes.context_switch)
		follower_add(&counters->follower, &counters->switches);
}

static void note_owners(struct counters *counters, const struct perf_events *events)
{
	for (size_t i = 0; i < events->descriptors->len; i++) {
		const struct perf_descriptor *descriptor = perf_events_descriptor(events, i);
		g_hash_table_insert(counters->owners,
				    GSIZE_TO_POINTER(perf_descriptor_read(descriptor).id),
				    GINT_TO_POINTER(descriptor->tid));
	}
}

struct engine *counters_new(struct recording *recording, const struct counters_options *options,
			    GError **error)
{
	if (options->targets.is_machine &&
	    (options->by == COUNTS_BY_THREAD || options->targets.filter.images ||
	     options->targets.filter.process_group)) {
		error_set(
			error, 0,
			"counters on CPUs know nothing of threads, images or process groups; use -p, or --pgrp alone");
		return NULL;
	}
	struct counters *counters = g_new(struct counters, 1);
	*counters = (struct counters){ .recording = recording,
				       *options,
				       .rows = g_array_new(false, false, sizeof(struct counts_row)),
				       g_hash_table_new(NULL, NULL),
				       g_hash_table_new(NULL, NULL),
				       g_hash_table_new(NULL, NULL) };
	counters->options.is_read_meanwhile |=
		options->by == COUNTS_BY_THREAD && !kernel_tells_final_counts();
	follower_init(&counters->follower, recording, take_sideband, counters);
	AUTO(engine) engine = &counters->engine;
	*engine = (struct engine){ counters->follower.fd,      .drain = drain, .catch_up = drain,
				   .has_targets = has_targets, .stop = stop,   .describe = describe,
				   .free = free_counters };
	prepare_events(counters);
	for (long cpu = 0; options->by != COUNTS_BY_THREAD && cpu < sysconf(_SC_NPROCESSORS_CONF);
	     cpu++)
		find_row(counters, 0, cpu);
	if (!follower_attach(&counters->follower, &options->targets, error)) {
		g_prefix_error(error, "cannot count ");
		return NULL;
	}
	for (size_t i = 0; i < options->events->len; i++) {
		note_owners(counters, &counters->events[i]);
		if (counters->events[i].misses_cpus)
			recording_warn(recording,
				       "Only some kinds of core in this processor can count %s.",
				       event_specs_at(options->events, i)->name);
	}
	engine->began_at = counters->follower.attached_at;
	counters->start = engine->began_at ?: clock_now();
	return g_steal_pointer(&engine);
}
