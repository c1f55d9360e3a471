#include "record/sampler.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "record/capture_bpf.h"
#include "record/capture_perf.h"
#include "record/cpu_samples.h"
#include "record/sideband.h"
#include "record/stack_walker.h"
#include "target/clock.h"

#define SIDEBAND_RING_SIZE (128 << 10)
#define MIN_SIDEBAND_RING_SIZE (16 << 10)
#define MAX_ATTACH_ROUNDS 16
/* Time that no sample stands for is worth a note from this share on. */
#define NOTABLE_GAP_PERCENT 15
#define NOTABLE_GAP_PERIODS 20
#define NOTABLE_GAP_DEVIATIONS 3

/*
 * News of mappings and threads always has rings to itself, so that a flood of samples cannot cost
 * a name. With bpf one event serves for both, since its samples go to the BPF ring.
 */
struct sampler {
	struct engine engine; /* comes first */
	struct recording *recording;
	struct stack_walker *walker;
	struct capture_bpf *bpf;
	struct perf_events clock;
	struct perf_events sideband; /* unused with bpf */
	GPtrArray *pending_rings;
	size_t watched_count; /* events whose thread, or a descendant of it, still lives */
	int64_t period;
	uint64_t periods_sampled;
	double variance; /* of that, where stacks were taken at random with a weight */
	uint64_t lost;
};

static enum cut_reason add_sample(struct sampler *sampler, struct captured_sample *captured)
{
	struct recording *recording = sampler->recording;
	const struct live_thread *thread =
		tasks_get(recording->tasks, captured->pid, captured->tid, captured->time);
	enum cut_reason cut;
	struct sample sample = {
		.time = recording_time(recording, captured->time),
		.stack = stack_walker_walk(sampler->walker, thread->process, captured, &cut),
		.thread = thread->row,
		.cpu = captured->cpu + 1,
	};
	cpu_samples_add(recording, &sample, captured->weight * sampler->period, cut != CUT_NONE);
	sampler->periods_sampled += captured->weight;
	sampler->variance += (double)captured->weight * (captured->weight - 1);
	return cut;
}

static void take_perf_record(struct sampler *sampler, struct perf_ring *ring)
{
	const struct perf_event_header *record = ring->next;
	const struct perf_ring *clock_rings = (const struct perf_ring *)sampler->clock.rings->data;
	bool holds_samples = !sampler->bpf && ring >= clock_rings &&
			     ring < clock_rings + sampler->clock.rings->len;
	if (record->type == PERF_RECORD_SAMPLE && holds_samples) {
		struct stack_piece piece;
		struct captured_sample sample;
		capture_perf_parse(&sampler->clock, ring, &piece, &sample);
		add_sample(sampler, &sample);
	} else if (record->type == PERF_RECORD_LOST && holds_samples) {
		sampler->lost += ((const uint64_t *)(record + 1))[1];
	} else {
		sideband_apply(sampler->recording, record, ring->next_time);
	}
	perf_ring_advance(ring);
}

static void take_bpf_sample(struct sampler *sampler)
{
	struct captured_sample sample;
	capture_bpf_parse(sampler->bpf, &sample);
	capture_bpf_advance(sampler->bpf, add_sample(sampler, &sample));
}

static void add_pending_rings(GPtrArray *pending, const struct perf_events *events)
{
	for (size_t i = 0; i < events->rings->len; i++) {
		struct perf_ring *ring = &g_array_index(events->rings, struct perf_ring, i);
		if (perf_ring_peek(ring))
			g_ptr_array_add(pending, ring);
	}
}

static struct perf_ring *earliest_ring(GPtrArray *pending)
{
	struct perf_ring *earliest = NULL;
	for (size_t i = pending->len; i--;) {
		struct perf_ring *ring = pending->pdata[i];
		if (!perf_ring_peek(ring))
			g_ptr_array_remove_index_fast(pending, i);
		else if (!earliest || ring->next_time < earliest->next_time)
			earliest = ring;
	}
	return earliest;
}

/*
 * Takes the records of all rings in the order of their times, up to now. Whatever a sample depends
 * on, such as the mapping of its code, was in a ring before the sample's time.
 */
static void merge_rings(struct sampler *sampler)
{
	int64_t horizon = clock_now();
	g_ptr_array_set_size(sampler->pending_rings, 0);
	add_pending_rings(sampler->pending_rings, &sampler->sideband);
	add_pending_rings(sampler->pending_rings, &sampler->clock);
	for (;;) {
		struct perf_ring *ring = earliest_ring(sampler->pending_rings);
		int64_t ring_time = ring ? ring->next_time : INT64_MAX;
		int64_t bpf_time = INT64_MAX;
		if (sampler->bpf && capture_bpf_peek(sampler->bpf, &bpf_time) == CAPTURE_BUSY)
			return;
		if (MIN(ring_time, bpf_time) > horizon)
			return;
		if (bpf_time < ring_time)
			take_bpf_sample(sampler);
		else if (ring)
			take_perf_record(sampler, ring);
	}
}

static void forget_ended_events(struct sampler *sampler)
{
	struct epoll_event ready[64];
	int count = epoll_wait(sampler->engine.fd, ready, G_N_ELEMENTS(ready), 0);
	for (int i = 0; i < count; i++) {
		if (ready[i].events & EPOLLHUP &&
		    !epoll_ctl(sampler->engine.fd, EPOLL_CTL_DEL, ready[i].data.fd, NULL))
			sampler->watched_count--;
	}
}

static void drain(struct engine *engine)
{
	struct sampler *sampler = (struct sampler *)engine;
	forget_ended_events(sampler);
	merge_rings(sampler);
	int64_t lost = (int64_t)(sampler->bpf ? capture_bpf_lost(sampler->bpf) : sampler->lost);
	if (lost != profile_run(sampler->recording->profile, sampler->recording->run)->lost_samples)
		recording_change_run(sampler->recording)->lost_samples = lost;
}

static bool has_targets(struct engine *engine)
{
	struct sampler *sampler = (struct sampler *)engine;
	return sampler->watched_count && tasks_process_count(sampler->recording->tasks);
}

/* The clock also counts the time that no sample stands for. */
static void account_for_gap(struct sampler *sampler)
{
	struct run *run = recording_change_run(sampler->recording);
	int64_t total = (int64_t)perf_events_count(&sampler->clock);
	int64_t gap =
		total - (int64_t)(sampler->periods_sampled + run->lost_samples) * sampler->period;
	if (sampler->clock.attributes.exclude_kernel)
		run->unsampled_ns = gap > 2 * sampler->period ? gap : 0;
	else if (gap > total / 100 * NOTABLE_GAP_PERCENT &&
		 (double)gap / (double)sampler->period >
			 NOTABLE_GAP_PERIODS + NOTABLE_GAP_DEVIATIONS * sqrt(sampler->variance))
		recording_note(
			sampler->recording,
			"%.0f%% of the CPU time is in no sample: threads ended between two, or the machine was too busy to take them. A higher -F helps with short threads.",
			100.0 * (double)gap / (double)total);
}

static void stop(struct engine *engine)
{
	struct sampler *sampler = (struct sampler *)engine;
	perf_events_disable(&sampler->clock);
	drain(engine);
	perf_events_disable(&sampler->sideband);
	account_for_gap(sampler);
}

static char *describe(struct engine *engine)
{
	return cpu_samples_describe(((struct sampler *)engine)->recording);
}

static void free_sampler(struct engine *engine)
{
	struct sampler *sampler = (struct sampler *)engine;
	perf_events_deinit(&sampler->clock);
	perf_events_deinit(&sampler->sideband);
	g_clear_pointer(&sampler->bpf, capture_bpf_free);
	stack_walker_free(sampler->walker);
	g_ptr_array_unref(sampler->pending_rings);
	close(engine->fd);
	g_free(sampler);
}

static void watch(struct sampler *sampler, int fd, uint32_t flags)
{
	struct epoll_event event = { .events = EPOLLIN | flags, .data.fd = fd };
	epoll_ctl(sampler->engine.fd, EPOLL_CTL_ADD, fd, &event);
}

static bool attach_events(struct sampler *sampler, struct perf_events *events, pid_t tid,
			  GError **error)
{
	size_t first = events->fds->len;
	if (!perf_events_attach(events, tid, error))
		return false;
	for (size_t i = first; i < events->fds->len; i++, sampler->watched_count++)
		watch(sampler, g_array_index(events->fds, int, i), 0);
	return true;
}

static bool attach_thread(struct sampler *sampler, pid_t tid, GError **error)
{
	return (sampler->bpf || attach_events(sampler, &sampler->sideband, tid, error)) &&
	       attach_events(sampler, &sampler->clock, tid, error);
}

/* Returns how many threads were new, or -1. */
static int attach_new_threads(struct sampler *sampler, pid_t pid, GError **error)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
	g_autoptr(GDir) listing = g_dir_open(path, 0, NULL);
	int count = 0;
	for (const char *name; listing && (name = g_dir_read_name(listing));) {
		/* A thread whose start the rings tell of has inherited its events. */
		pid_t tid = (pid_t)g_ascii_strtoll(name, NULL, 10);
		merge_rings(sampler);
		if (tasks_find(sampler->recording->tasks, tid))
			continue;
		g_autoptr(GError) cause = NULL;
		if (attach_thread(sampler, tid, &cause)) {
			tasks_get(sampler->recording->tasks, pid, tid, clock_now());
			count++;
		} else if (cause->code != ESRCH) {
			error_set(error, cause->code, "cannot sample process %d: %s", pid,
				  cause->message);
			return -1;
		}
	}
	return count;
}

/* Threads can start while we attach to their parents, so this repeats until none is new. */
static bool attach_process(struct sampler *sampler, pid_t pid, GError **error)
{
	int count = 1;
	for (int round = 0; count > 0 && round < MAX_ATTACH_ROUNDS; round++) {
		count = attach_new_threads(sampler, pid, error);
		if (!count && !round && !tasks_find(sampler->recording->tasks, pid))
			return error_set(error, ESRCH,
					 "cannot sample process %d: there is no such process", pid);
	}
	return count >= 0;
}

static void request_sideband(struct perf_events *events)
{
	sideband_request(&events->attributes);
	events->ring_size = SIDEBAND_RING_SIZE * (geteuid() ? 1 : 4);
	events->min_ring_size = MIN_SIDEBAND_RING_SIZE;
}

static bool choose_bpf(struct sampler *sampler, GError **error)
{
	if (!perf_events_are_allowed(&sampler->clock))
		return errno == EACCES ? error_set(error, errno,
						   "BPF needs root, or CAP_BPF and CAP_PERFMON")
				       : perf_events_explain(errno, error);
	sampler->bpf = capture_bpf_new(sampler->period, error);
	if (!sampler->bpf)
		return false;
	sampler->clock.bpf_program = capture_bpf_program(sampler->bpf);
	sites_set_kernel_lookup(sampler->recording->sites, capture_bpf_name_symbol, sampler->bpf);
	request_sideband(&sampler->clock);
	watch(sampler, capture_bpf_ring(sampler->bpf), EPOLLET);
	return true;
}

static bool choose_perf(struct sampler *sampler, GError **error)
{
	capture_perf_request(&sampler->clock, true);
	if (!perf_events_are_allowed(&sampler->clock))
		capture_perf_request(&sampler->clock, false);
	request_sideband(&sampler->sideband);
	sampler->sideband.attributes.exclude_kernel = 1;
	return perf_events_are_allowed(&sampler->clock) || perf_events_explain(errno, error);
}

static bool choose_capture(struct sampler *sampler, enum capture_kind wanted, char **caveat,
			   GError **error)
{
	g_autoptr(GError) no_bpf = NULL;
	if (wanted != CAPTURE_PERF && choose_bpf(sampler, &no_bpf))
		return true;
	if (wanted == CAPTURE_BPF)
		return error_set(error, no_bpf->code,
				 "cannot use the bpf capture: %s; try --capture perf",
				 no_bpf->message);
	if (!choose_perf(sampler, error)) {
		g_prefix_error(error, "cannot sample: ");
		return false;
	}
	if (no_bpf)
		*caveat = g_strdup_printf(
			"using the perf capture (%sstacks up to 64 KiB), because %s",
			sampler->clock.attributes.exclude_kernel ? "no kernel time, " : "",
			no_bpf->message);
	return true;
}

static bool attach_targets(struct sampler *sampler, const struct sampler_options *options,
			   GError **error)
{
	for (size_t i = 0; i < options->pid_count; i++) {
		if (!attach_process(sampler, options->pids[i], error))
			return false;
	}
	if (!options->waiting_child)
		return true;
	sampler->clock.attributes.enable_on_exec = 1;
	sampler->sideband.attributes.enable_on_exec = 1;
	if (attach_thread(sampler, options->waiting_child, error))
		return true;
	g_prefix_error(error, "cannot sample: ");
	return false;
}

bool sampler_is_allowed(GError **error)
{
	SCOPED(perf_events) clock;
	perf_events_init(&clock, PERF_COUNT_SW_CPU_CLOCK);
	clock.attributes.exclude_kernel = 1;
	return perf_events_are_allowed(&clock) || perf_events_explain(errno, error);
}

struct engine *sampler_new(struct recording *recording, const struct sampler_options *options,
			   char **caveat, GError **error)
{
	int64_t limit = perf_events_setting("perf_event_max_sample_rate", INT_MAX);
	if (options->frequency > limit) {
		error_set(error, EINVAL,
			  "cannot sample at %d Hz: the kernel allows %" G_GINT64_FORMAT
			  " Hz (kernel.perf_event_max_sample_rate); use a lower -F",
			  options->frequency, limit);
		return NULL;
	}
	struct sampler *sampler = g_new0(struct sampler, 1);
	AUTO(engine) engine = &sampler->engine;
	*engine = (struct engine){
		.fd = epoll_create1(EPOLL_CLOEXEC),
		.drain = drain,
		.catch_up = drain,
		.has_targets = has_targets,
		.stop = stop,
		.describe = describe,
		.free = free_sampler,
	};
	sampler->recording = recording;
	sampler->walker = stack_walker_new(recording);
	sampler->pending_rings = g_ptr_array_new();
	sampler->period = NS_PER_SECOND / options->frequency;
	perf_events_init(&sampler->clock, PERF_COUNT_SW_CPU_CLOCK);
	perf_events_init(&sampler->sideband, PERF_COUNT_SW_DUMMY);
	sampler->clock.attributes.sample_period = sampler->period;
	if (!choose_capture(sampler, options->capture, caveat, error))
		return NULL;
	cpu_samples_begin(recording, sampler->bpf ? "bpf" : "perf", options->frequency,
			  !sampler->clock.attributes.exclude_kernel);
	return attach_targets(sampler, options, error) ? g_steal_pointer(&engine) : NULL;
}
