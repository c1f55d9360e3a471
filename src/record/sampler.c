#include "record/sampler.h"

#include <errno.h>
#include <unistd.h>

#include "events/access.h"
#include "os/advice.h"
#include "os/clock.h"
#include "record/bpf_waits.h"
#include "record/capture_perf.h"
#include "record/image_filter.h"
#include "record/python_watch.h"
#include "record/sampled_event.h"
#include "record/sideband.h"
#include "record/switch_waits.h"
#include "record/unwinders.h"
#include "record/wait_shares.h"
#include "record/young_threads.h"
#include "recording/cpu_samples.h"
#include "recording/rss_log.h"
#include "symbols/kernel_symbols.h"
#include "text/quantity.h"

#define MACHINE_SIDEBAND_SIZE (1 << 20)
#define MAX_TARGET_ROUNDS 8
#define LOW_FREQUENCY 200
#define SLOW_DRAIN_INTERVAL_MS 100

struct sampler {
	struct engine engine; /* comes first */
	struct recording *recording;
	struct follower follower;
	struct stack_walker *walker;
	struct capture_bpf *bpf;
	struct sampled_event events[EVENT_MAX_COUNT];
	size_t event_count;
	struct perf_events sideband; /* unused if a clock with bpf can serve, as its ring is free */
	struct young_threads young_threads;
	struct unwinders *unwinders;
	struct image_filter *image_filter;
	struct bpf_waits *bpf_waits;
	struct switch_waits *switch_waits;
	struct python_watch python;
	struct rss_log *rss; /* may be NULL */
	bool is_slow;	     /* it need not be drained often */
	int64_t swept_at;
	int64_t begins_at;
	int64_t ends_at;
	uint64_t lost;
};

static struct live_thread *find_on_machine(struct sampler *sampler,
					   const struct captured_sample *captured)
{
	struct tasks *tasks = sampler->recording->tasks;
	if (sampler->image_filter && !image_filter_has(sampler->image_filter, captured->pid))
		return NULL;
	if (!captured->pid)
		return captured->is_idle && stack_walker_is_in_interrupt(sampler->walker, captured)
			       ? tasks_get_stand_in(tasks, "[interrupts]")
			       : NULL;
	if (captured->is_exiting || captured->tid == UINT32_MAX)
		return tasks_find(tasks, captured->tid) ?: tasks_get_stand_in(tasks, "[exiting]");
	return tasks_get(tasks, captured->pid, captured->tid, captured->time);
}

/* Perf events see only the targets, and tell of their lives. Our BPF programs see a little more. */
static struct live_thread *find_thread(struct sampler *sampler,
				       const struct captured_sample *captured)
{
	struct tasks *tasks = sampler->recording->tasks;
	if (captured->source == CAPTURED_WAKE && (!captured->pid || captured->wake.is_outside))
		return NULL;
	if (sampler->follower.is_machine)
		return find_on_machine(sampler, captured);
	bool is_from_hook =
		captured->source == CAPTURED_WAIT || captured->source == CAPTURED_WAKE ||
		(sampler->bpf &&
		 sampler->events[captured->source].spec->encoding.type == PERF_TYPE_TRACEPOINT);
	return is_from_hook || captured->is_exiting
		       ? tasks_find(tasks, captured->tid)
		       : tasks_get(tasks, captured->pid, captured->tid, captured->time);
}

static enum cut_reason add_sample(struct sampler *sampler, struct captured_sample *captured)
{
	struct recording *recording = sampler->recording;
	if (captured->time < sampler->begins_at || captured->time >= sampler->ends_at)
		return CUT_NONE;
	struct live_thread *thread = find_thread(sampler, captured);
	if (captured->source == CAPTURED_WAKE)
		return bpf_waits_add_wake(sampler->bpf_waits, thread, captured);
	if (!thread)
		return CUT_NONE;
	tasks_enter(recording->tasks, thread);
	if (captured->arguments.size)
		tasks_offer_command(recording->tasks, thread->process,
				    (const char *)captured->arguments.bytes,
				    captured->arguments.size);
	if (captured->source == CAPTURED_WAIT)
		return bpf_waits_add(sampler->bpf_waits, thread, captured);
	if (sampler->python.handover &&
	    handover_covers(sampler->python.handover, thread->process, captured->time))
		return CUT_NONE;
	struct sampled_event *event = &sampler->events[captured->source];
	if (sampler->switch_waits && sampled_event_is_cpu(event))
		switch_waits_note_sample(sampler->switch_waits, thread, captured->time);
	if (!event->spec->precision)
		captured->precise_pc = 0;
	captured->is_from_tracepoint = event->spec->encoding.type == PERF_TYPE_TRACEPOINT;
	enum cut_reason cut;
	struct sample sample = {
		.time = recording_time(recording, captured->time),
		.stack = stack_walker_walk(sampler->walker, thread->process, captured, &cut),
		.thread = thread->row,
		.cpu = captured->cpu + 1,
	};
	sampled_event_add(event, recording, captured, &sample, cut != CUT_NONE);
	return cut;
}

static void take_perf_record(struct sampler *sampler, struct perf_ring *ring)
{
	const struct perf_event_header *record = ring->next;
	if (sampler->switch_waits)
		switch_waits_apply(sampler->switch_waits, ring);
	if (sampler->image_filter)
		image_filter_apply(sampler->image_filter, sampler->recording->tasks, record);
	if (record->type == PERF_RECORD_FORK)
		young_threads_note_birth(&sampler->young_threads, ring->next_time);
	bool holds_samples = ring->events->attributes.sample_stack_user;
	if (record->type == PERF_RECORD_SAMPLE && holds_samples) {
		struct stack_piece piece;
		struct captured_sample sample;
		capture_perf_parse(ring, &piece, &sample);
		sample.source = (struct sampled_event *)ring->events - sampler->events;
		add_sample(sampler, &sample);
	} else if (record->type == PERF_RECORD_LOST && holds_samples) {
		sampler->lost += ((const uint64_t *)(record + 1))[1];
	} else if (record->type == PERF_RECORD_THROTTLE && holds_samples) {
		if (!capture_perf_throttled_idleness(ring))
			sampled_event_note_throttling((struct sampled_event *)ring->events,
						      sampler->recording);
	} else if (!ring->events->attributes.context_switch) {
		sideband_apply(sampler->recording, record, ring->next_time);
	}
	perf_ring_advance(ring);
}

static void take_bpf_sample(struct sampler *sampler)
{
	struct captured_sample sample;
	capture_bpf_parse(sampler->bpf, &sample);
	sample.early_walk = sampler->unwinders ? unwinders_take(sampler->unwinders) : NULL;
	capture_bpf_advance(sampler->bpf, add_sample(sampler, &sample));
}

/*
 * Takes the records of all rings in the order of their times, up to now, which it returns. Whatever
 * a sample depends on, such as the mapping of its code, was in a ring before the sample's time.
 */
static int64_t merge_rings(struct sampler *sampler)
{
	int64_t horizon = clock_now();
	follower_look(&sampler->follower);
	for (;;) {
		struct perf_ring *ring = follower_earliest(&sampler->follower);
		int64_t ring_time = ring ? ring->next_time : INT64_MAX;
		int64_t bpf_time = INT64_MAX;
		if ((sampler->bpf && capture_bpf_peek(sampler->bpf, &bpf_time) == CAPTURE_BUSY) ||
		    MIN(ring_time, bpf_time) > horizon)
			return horizon;
		if (bpf_time < ring_time)
			take_bpf_sample(sampler);
		else if (ring)
			take_perf_record(sampler, ring);
	}
}

static void take_sideband(void *sampler)
{
	merge_rings(sampler);
}

/* A thread that has waited for long is likely to stand still while its stack is read. */
static void sweep_waits(struct sampler *sampler, int64_t least_age)
{
	if (sampler->bpf_waits)
		capture_bpf_sweep_waits(sampler->bpf, least_age);
	sampler->swept_at = merge_rings(sampler);
	if (sampler->switch_waits)
		switch_waits_sweep(sampler->switch_waits, sampler->swept_at);
}

static void read_rss(void *context)
{
	struct sampler *sampler = context;
	g_autoptr(GList) processes = tasks_list_processes(sampler->recording->tasks);
	for (GList *link = processes; link; link = link->next) {
		const struct live_process *process = link->data;
		if (rss_log_is_due(sampler->rss, process->row))
			rss_log_read(sampler->rss, (pid_t)process->pid, process->row,
				     sampler->python.handover
					     ? handover_own_bytes(sampler->python.handover,
								  (pid_t)process->pid)
					     : 0);
	}
}

static void note_losses(struct sampler *sampler)
{
	int64_t lost = (int64_t)(sampler->bpf ? capture_bpf_lost(sampler->bpf) : sampler->lost);
	if (lost != profile_run(sampler->recording->profile, sampler->recording->run)->lost_samples)
		recording_change_run(sampler->recording)->lost_samples = lost;
	for (size_t i = 0; sampler->bpf && i < sampler->event_count; i++) {
		if (capture_bpf_was_throttled(sampler->bpf, i))
			sampled_event_note_throttling(&sampler->events[i], sampler->recording);
	}
}

static void drain(struct engine *engine)
{
	struct sampler *sampler = (struct sampler *)engine;
	int64_t merged_until = merge_rings(sampler);
	if (sampler->switch_waits)
		switch_waits_tick(sampler->switch_waits, merged_until);
	if (merged_until - sampler->swept_at >= WAIT_SHARES_INTERVAL)
		sweep_waits(sampler, WAIT_SHARES_INTERVAL - 10 * NS_PER_MS);
	if (sampler->python.handover)
		handover_drain(sampler->python.handover, false);
	bool expects_threads = tasks_name_python_threads(sampler->recording->tasks, false);
	engine->drain_interval_ms =
		sampler->is_slow && !expects_threads ? SLOW_DRAIN_INTERVAL_MS : 0;
	young_threads_tick(&sampler->young_threads, clock_now());
	if (sampler->rss)
		rss_log_tick(sampler->rss);
	if (sampler->bpf_waits)
		bpf_waits_pace(sampler->bpf_waits);
	note_losses(sampler);
}

static void catch_up(struct engine *engine)
{
	struct sampler *sampler = (struct sampler *)engine;
	sweep_waits(sampler, 0);
	drain(engine);
	if (sampler->python.handover)
		handover_drain(sampler->python.handover, true);
}

static bool has_targets(struct engine *engine)
{
	return follower_has_targets(&((struct sampler *)engine)->follower);
}

static void stop(struct engine *engine)
{
	struct sampler *sampler = (struct sampler *)engine;
	merge_rings(sampler);
	follower_disable(&sampler->follower);
	young_threads_deinit(&sampler->young_threads);
	catch_up(engine);
	if (sampler->rss)
		rss_log_finish(sampler->rss);
	if (sampler->python.handover)
		handover_stop(sampler->python.handover);
	if (sampler->switch_waits)
		switch_waits_stop(sampler->switch_waits);
	perf_events_disable(&sampler->sideband);
	tasks_conclude_jit(sampler->recording->tasks);
	tasks_name_python_threads(sampler->recording->tasks, true);
	python_watch_conclude(&sampler->python);
	if (sites_lack_kernel_names(sampler->recording->sites))
		recording_note(sampler->recording, "The kernel is one frame, without names: %s.",
			       kernel_explain_hiding());
	/* A ring tells of its losses only with its next record, which may never have come. */
	int64_t lost = 0;
	for (size_t i = 0; !sampler->bpf && i < sampler->event_count; i++)
		lost += (int64_t)perf_events_read(&sampler->events[i].events).lost;
	struct run *run = recording_change_run(sampler->recording);
	run->lost_samples = MAX(run->lost_samples, lost);
	for (size_t i = 0; i < sampler->event_count; i++)
		sampled_event_account(&sampler->events[i], sampler->recording);
}

void sampler_begin_at(struct engine *engine, int64_t time)
{
	((struct sampler *)engine)->begins_at = time;
}

void sampler_end_at(struct engine *engine, int64_t time)
{
	((struct sampler *)engine)->ends_at = time;
}

static int64_t kernel_time(const struct engine *engine)
{
	const struct sampler *sampler = (const struct sampler *)engine;
	int64_t time = 0;
	for (size_t i = 0; i < sampler->event_count; i++)
		time += sampled_event_kernel_time(&sampler->events[i], sampler->recording);
	return time;
}

static char *describe(struct engine *engine)
{
	return cpu_samples_describe(((struct sampler *)engine)->recording);
}

static void free_sampler(struct engine *engine)
{
	struct sampler *sampler = (struct sampler *)engine;
	g_clear_pointer(&sampler->python.handover, handover_free);
	for (size_t i = 0; i < sampler->event_count; i++)
		perf_events_deinit(&sampler->events[i].events);
	perf_events_deinit(&sampler->sideband);
	young_threads_deinit(&sampler->young_threads);
	g_clear_pointer(&sampler->rss, rss_log_free);
	g_clear_pointer(&sampler->unwinders, unwinders_free);
	g_clear_pointer(&sampler->image_filter, image_filter_free);
	g_clear_pointer(&sampler->bpf_waits, bpf_waits_free);
	g_clear_pointer(&sampler->switch_waits, switch_waits_free);
	g_clear_pointer(&sampler->bpf, capture_bpf_free);
	stack_walker_free(sampler->walker);
	follower_deinit(&sampler->follower);
	g_free(sampler);
}

static bool can_open_clock(bool in_kernel, GError **error)
{
	struct event_spec clock = {
		.encoding.type = PERF_TYPE_SOFTWARE, .in_user = true, in_kernel, true
	};
	return event_negotiate(&clock, EVENT_FOR_COUNTING, error);
}

bool sampler_parse_buffer_size(const char *text, size_t *size, GError **error)
{
	int64_t bytes = 0;
	bool is_sound = quantity_parse_size(text, &bytes) && bytes >= 1 << 20 && bytes <= 1 << 30;
	*size = is_sound ? (size_t)1 << g_bit_storage(bytes - 1) : 0;
	return is_sound ||
	       error_set(error, 0, "cannot use a buffer of %s: expected a size from 1M to 1G",
			 text);
}

bool sampler_is_allowed(GError **error)
{
	return can_open_clock(false, error);
}

static bool has_tracepoints(const struct sampler_options *options)
{
	for (size_t i = 0; i < options->events->len; i++) {
		if (event_specs_at(options->events, i)->encoding.type == PERF_TYPE_TRACEPOINT)
			return true;
	}
	return false;
}

/* For what takes a privilege. Where all perf events are forbidden, allowing them is not enough. */
static bool refuse_unprivileged(const char *what, GError **error)
{
	g_autoptr(GError) cause = NULL;
	if (sampler_is_allowed(&cause))
		return error_set(error, EACCES, "%s needs root, or " ADVICE_BPF, what);
	return error_set(error, cause->code, "%s; %s also needs root, or " ADVICE_BPF,
			 cause->message, what);
}

/* No perf event can be opened. Names what would allow all that is asked for. */
static bool refuse_events(const struct sampler_options *options, GError **error)
{
	for (size_t i = 0; !options->targets.is_machine && i < options->events->len; i++) {
		struct event_spec spec = *event_specs_at(options->events, i);
		if ((event_is_clock(&spec) && !spec.has_chosen_level) ||
		    event_negotiate(&spec, EVENT_FOR_SAMPLING, error))
			continue;
		g_prefix_error(error, "cannot sample %s: ", spec.name);
		return false;
	}
	if (options->targets.is_machine)
		refuse_unprivileged("the whole machine", error);
	else
		sampler_is_allowed(error);
	g_prefix_error(error, "cannot sample: ");
	return false;
}

static bool choose_bpf(struct sampler *sampler, const struct sampler_options *options,
		       GError **error)
{
	if (!can_open_clock(true, NULL))
		return refuse_unprivileged("BPF", error);
	struct bpf_needs needs = { NS_PER_SECOND / options->frequency,
				   .tracepoints = has_tracepoints(options),
				   .waits = options->with_waits,
				   .chooses_images = options->targets.filter.images,
				   options->buffer_size,
				   .is_machine = options->targets.is_machine };
	for (size_t i = 0; i < options->events->len; i++) {
		const struct event_spec *spec = event_specs_at(options->events, i);
		needs.room_for_bursts |= !event_needs_counter(spec) && !event_is_clock(spec);
	}
	sampler->bpf = capture_bpf_new(needs, error);
	if (!sampler->bpf)
		return false;
	sites_set_kernel_lookup(sampler->recording->sites, capture_bpf_name_symbol, sampler->bpf);
	sampler->unwinders = unwinders_new(sampler->recording, sampler->bpf);
	follower_watch_edges(&sampler->follower, capture_bpf_ring(sampler->bpf));
	return true;
}

static bool choose_capture(struct sampler *sampler, const struct sampler_options *options,
			   char **caveat, GError **error)
{
	g_autoptr(GError) no_bpf = NULL;
	if (options->capture != CAPTURE_PERF && choose_bpf(sampler, options, &no_bpf))
		return true;
	if (options->capture == CAPTURE_BPF)
		return error_set(error, no_bpf->code,
				 "cannot use the bpf capture: %s; try --capture perf",
				 no_bpf->message);
	if (!sampler_is_allowed(NULL))
		return refuse_events(options, error);
	if (no_bpf)
		*caveat = g_strdup_printf(
			"using the perf capture (%s%sstacks up to 64 KiB), because %s",
			can_open_clock(true, NULL) ? "" : "no kernel time, ",
			options->with_waits ? "no causes of waits, " : "", no_bpf->message);
	return true;
}

static bool prepare_events(struct sampler *sampler, const struct sampler_options *options,
			   GError **error)
{
	struct perf_events *sideband = &sampler->sideband;
	while (sampler->event_count < options->events->len) {
		struct event_spec *spec = event_specs_at(options->events, sampler->event_count);
		struct sampled_event *event = &sampler->events[sampler->event_count++];
		if (!sampled_event_init(event, spec, options, sampler->bpf, error)) {
			g_prefix_error(error, "cannot sample %s: ", spec->name);
			return false;
		}
		if (sampler->bpf && sampled_event_is_cpu(event) && !options->targets.is_machine)
			sideband = &event->events;
	}
	follower_add_sideband(&sampler->follower, sideband);
	/* A machine has too many sideband records to be woken for each, unless that decides what is
	 * sampled. */
	if (options->targets.is_machine) {
		sideband->ring_size = MACHINE_SIDEBAND_SIZE;
		sideband->attributes.wakeup_watermark = !!options->targets.filter.images;
	}
	for (size_t i = 0; i < sampler->event_count; i++) {
		struct sampled_event *event = &sampler->events[i];
		if (event->paced_frequency)
			capture_bpf_pace(sampler->bpf, i, NS_PER_SECOND / event->paced_frequency);
		if (!sampler->bpf)
			capture_perf_request(&event->events, options->frequency,
					     options->buffer_size);
		else if (event->spec->encoding.type != PERF_TYPE_TRACEPOINT)
			capture_bpf_request(sampler->bpf, &event->events, i);
		else if (capture_bpf_attach_tracepoint(sampler->bpf, &event->events.attributes, i,
						       error))
			continue;
		else
			return false;
		if (&event->events != sideband)
			follower_add(&sampler->follower, &event->events);
		else
			young_threads_init(&sampler->young_threads, sampler->bpf, event);
	}
	return true;
}

/* Before any event is open. */
static bool set_filters(struct sampler *sampler, const struct sampler_options *options,
			GError **error)
{
	const struct machine_filter *filter = &options->targets.filter;
	if (filter->cpus && (options->with_waits || has_tracepoints(options)))
		return error_set(
			error, 0,
			"cannot choose CPUs for waits or tracepoints; leave out --cpu, and give it to tally report");
	g_autofree char *description = targets_describe_filter(filter);
	recording_set(sampler->recording, "scope", description);
	if (!sampler->bpf)
		return (!filter->process_group && !filter->images && !options->with_waits) ||
		       error_set(
			       error, EACCES,
			       "on a whole machine, --wall, --image and --pgrp need the bpf capture, and so root");
	struct stat status = { 0 };
	int cgroup = filter->cgroup ? targets_open_cgroup(filter->cgroup, error) : -1;
	if (filter->cgroup && (cgroup < 0 || fstat(cgroup, &status) || close(cgroup)))
		return false;
	capture_bpf_set_filters(sampler->bpf, status.st_ino, filter->process_group, filter->images);
	sampler->image_filter =
		filter->images ? image_filter_new(filter->images, sampler->bpf, error) : NULL;
	return sampler->image_filter || !filter->images;
}

/* The BPF programs follow the forks of their targets, but not those from before a process is one.
 */
static void add_bpf_targets(struct sampler *sampler)
{
	g_autoptr(GHashTable) added = g_hash_table_new(NULL, NULL);
	bool has_added = true;
	for (int round = 0; has_added && round < MAX_TARGET_ROUNDS; round++) {
		has_added = false;
		merge_rings(sampler);
		g_autoptr(GList) processes = tasks_list_processes(sampler->recording->tasks);
		for (GList *link = processes; link; link = link->next) {
			uint32_t pid = ((struct live_process *)link->data)->pid;
			if (!g_hash_table_add(added, GUINT_TO_POINTER(pid)))
				continue;
			capture_bpf_add_target(sampler->bpf, (pid_t)pid);
			has_added = true;
		}
	}
}

static void greet(struct engine *engine, pid_t command)
{
	handover_greet(((struct sampler *)engine)->python.handover, command);
}

static void note_stop(void *context, pid_t pid)
{
	struct sampler *sampler = context;
	if (sampler->switch_waits)
		switch_waits_note_stop(sampler->switch_waits, pid);
}

static void prepare_for_python(struct sampler *sampler, const struct sampler_options *options)
{
	sampler->python.bpf = sampler->bpf;
	struct sampled_event *clock = sampler->events;
	if (sampler->bpf)
		return;
	if (options->targets.is_machine)
		sampler->python.obstacle =
			"on a whole machine only the bpf capture reads Python's frames; use that, or choose processes with -p";
	else if (sampler->event_count > 1 || !sampled_event_is_cpu(clock) ||
		 clock->spec->has_chosen_level)
		sampler->python.obstacle =
			"for the events of -e only the bpf capture reads Python's frames; record as root, or leave out -e";
	else
		sampler->python.handover =
			handover_new((struct handover_host){ .recording = sampler->recording,
							     .clock = clock,
							     .events = sampler->follower.fd,
							     .update_tasks = take_sideband,
							     .note_stop = note_stop,
							     .context = sampler });
	sampler->engine.greet = sampler->python.handover ? greet : NULL;
}

/* For a recording of waits, which always has one. */
static struct sampled_event *find_clock(struct sampler *sampler)
{
	size_t index = sampler->event_count - 1;
	while (index && !sampled_event_is_cpu(&sampler->events[index]))
		index--;
	return &sampler->events[index];
}

static bool attach(struct sampler *sampler, const struct sampler_options *options, GError **error)
{
	const struct targets *targets = &options->targets;
	if (options->with_waits && sampler->bpf) {
		sampler->bpf_waits =
			bpf_waits_new(sampler->recording, sampler->bpf, sampler->walker,
				      NS_PER_SECOND / options->frequency);
	} else if (options->with_waits) {
		sampler->switch_waits =
			switch_waits_new(sampler->recording, NS_PER_SECOND / options->frequency,
					 find_clock(sampler));
		follower_watch_edges(&sampler->follower, switch_waits_fd(sampler->switch_waits));
		follower_add(&sampler->follower, switch_waits_events(sampler->switch_waits));
	}
	/* Loading the BPF programs takes time in which nothing was recorded. */
	if (!targets->is_machine && !targets->waiting_child)
		recording_restart_clock(sampler->recording);
	if (!follower_attach(&sampler->follower, targets, error)) {
		g_prefix_error(error, "cannot sample ");
		return false;
	}
	/* Waits and tracepoints begin only below. */
	if (!options->with_waits && !has_tracepoints(options))
		sampler->engine.began_at = sampler->follower.attached_at;
	if (sampler->python.handover && handover_begin(sampler->python.handover))
		sampler->engine.began_at = 0;
	if (sampler->image_filter)
		image_filter_scan(sampler->image_filter);
	if (sampler->bpf && (targets->is_machine || targets->waiting_child))
		capture_bpf_add_target(sampler->bpf,
				       targets->is_machine ? -1 : targets->waiting_child);
	if (sampler->bpf && targets->pid_count)
		add_bpf_targets(sampler);
	if (sampler->switch_waits)
		switch_waits_start(sampler->switch_waits);
	return true;
}

static bool check_frequency(const struct sampler_options *options, GError **error)
{
	return options->frequency <= event_max_rate() ||
	       error_set(error, EINVAL,
			 "cannot sample at %d Hz: the kernel allows %" G_GINT64_FORMAT
			 " Hz (kernel.perf_event_max_sample_rate); use a lower -F",
			 options->frequency, event_max_rate());
}

bool sampler_check(const struct sampler_options *options, GError **error)
{
	const struct machine_filter *filter = &options->targets.filter;
	for (size_t i = 0; sampler_is_allowed(NULL) && i < options->events->len; i++) {
		struct event_spec *spec = event_specs_at(options->events, i);
		if (!event_negotiate(spec, EVENT_FOR_SAMPLING, error) ||
		    !event_check_period(spec, error)) {
			g_prefix_error(error, "cannot sample %s: ", spec->name);
			return false;
		}
	}
	int cgroup = filter->cgroup ? targets_open_cgroup(filter->cgroup, error) : -1;
	if (filter->cgroup && (cgroup < 0 || close(cgroup)))
		return false;
	return check_frequency(options, error) &&
	       (!filter->images || image_filter_check(filter->images, error));
}

struct engine *sampler_new(struct recording *recording, const struct sampler_options *options,
			   char **caveat, GError **error)
{
	if (!check_frequency(options, error))
		return NULL;
	struct sampler *sampler = g_new0(struct sampler, 1);
	follower_init(&sampler->follower, recording, take_sideband, sampler);
	AUTO(engine) engine = &sampler->engine;
	*engine = (struct engine){
		.fd = sampler->follower.fd,
		.drain = drain,
		.catch_up = catch_up,
		.has_targets = has_targets,
		.stop = stop,
		.describe = describe,
		.kernel_time = kernel_time,
		.free = free_sampler,
	};
	sampler->recording = recording;
	sampler->ends_at = INT64_MAX;
	if (!options->is_live_view)
		sampler->rss =
			rss_log_new(recording, options->targets.is_machine, read_rss, sampler);
	sampler->walker = stack_walker_new(recording);
	recording_follow_jit(recording);
	sampler->python.recording = recording;
	python_watch_start(&sampler->python);
	perf_events_init(&sampler->sideband, NULL);
	sampler->is_slow = options->targets.is_machine && options->frequency < LOW_FREQUENCY;
	if ((options->vmlinux &&
	     !sites_set_vmlinux(recording->sites, options->vmlinux, &recording->search, error)) ||
	    !choose_capture(sampler, options, caveat, error) ||
	    (options->targets.is_machine && !set_filters(sampler, options, error)) ||
	    !prepare_events(sampler, options, error))
		return NULL;
	sampled_events_begin(sampler->events, sampler->event_count, recording,
			     sampler->bpf ? "bpf" : "perf", options->with_waits);
	prepare_for_python(sampler, options);
	return attach(sampler, options, error) ? g_steal_pointer(&engine) : NULL;
}
