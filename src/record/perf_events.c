#include "record/perf_events.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "events/access.h"
#include "events/pmu.h"

static void close_descriptor(void *descriptor)
{
	close(((struct perf_descriptor *)descriptor)->fd);
}

void perf_events_init(struct perf_events *events, const struct event_spec *spec)
{
	static const struct event_spec nothing = {
		.encoding = { .type = PERF_TYPE_SOFTWARE, { PERF_COUNT_SW_DUMMY } }, .in_user = true
	};
	*events = (struct perf_events){
		.attributes = {
			.size = sizeof(events->attributes),
			.sample_type = PERF_RING_SAMPLE_TYPE,
			.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING |
				       PERF_FORMAT_ID,
			.sample_id_all = 1,
			.inherit = 1,
			.disabled = 1,
			.use_clockid = 1,
			.clockid = CLOCK_MONOTONIC,
			.watermark = 1,
		},
		.is_per_cpu = spec && event_needs_counter(spec) && pmu_is_hybrid(),
		.bpf_program = -1,
		.descriptors = g_array_new(false, false, sizeof(struct perf_descriptor)),
		.rings = g_array_new(false, false, sizeof(struct perf_ring)),
	};
	event_spec_apply(spec ?: &nothing, &events->attributes);
	g_array_set_clear_func(events->descriptors, close_descriptor);
	g_array_set_clear_func(events->rings, (GDestroyNotify)perf_ring_unmap);
}

void perf_events_deinit(struct perf_events *events)
{
	g_clear_pointer(&events->rings, g_array_unref);
	g_clear_pointer(&events->descriptors, g_array_unref);
}

void perf_events_count_losses(struct perf_events *events)
{
	struct perf_event_attr trial = { PERF_TYPE_SOFTWARE,  sizeof(trial),
					 PERF_COUNT_SW_DUMMY, .read_format = PERF_FORMAT_LOST,
					 .disabled = 1,	      .exclude_kernel = 1 };
	int fd = event_open(&trial, 0, -1, 0);
	if (fd < 0)
		return;
	close(fd);
	events->attributes.read_format |= PERF_FORMAT_LOST;
}

static struct perf_ring *ring_at(const struct perf_events *events, size_t position)
{
	return &g_array_index(events->rings, struct perf_ring, position);
}

static bool map_all_rings(struct perf_events *events)
{
	size_t mapped = 0;
	while (mapped < events->rings->len &&
	       perf_ring_map(ring_at(events, mapped), events->ring_size))
		mapped++;
	if (mapped == events->rings->len)
		return true;
	while (mapped)
		perf_ring_unmap(ring_at(events, --mapped));
	return false;
}

static bool open_on(struct perf_events *events, pid_t tid, int cpu)
{
	/* The level at which a ring wakes its reader is fixed when the event is opened. */
	struct perf_event_attr attributes = events->attributes;
	if (!attributes.wakeup_watermark)
		attributes.wakeup_watermark = events->ring_size / 4;
	struct perf_descriptor opened = { event_open(&attributes, tid, cpu,
						     events->cpus && tid >= 0 ? PERF_FLAG_PID_CGROUP
									      : 0),
					  tid, cpu };
	if (opened.fd >= 0)
		g_array_append_val(events->descriptors, opened);
	return opened.fd >= 0;
}

static bool open_everywhere(struct perf_events *events, pid_t tid, GError **error)
{
	if (!events->ring_size && !events->is_per_cpu)
		return open_on(events, tid, -1) || event_explain_failure(errno, error);
	long cpu_count = sysconf(_SC_NPROCESSORS_CONF);
	for (int cpu = 0; cpu < cpu_count; cpu++) {
		if ((events->cpus && !events->cpus[cpu]) || open_on(events, tid, cpu) ||
		    errno == ENODEV)
			continue;
		if (errno != ENOENT)
			return event_explain_failure(errno, error);
		events->misses_cpus = true;
	}
	return true;
}

static bool attach_first(struct perf_events *events, pid_t tid, GError **error)
{
	for (;; events->ring_size /= 2) {
		bool opened = open_everywhere(events, tid, error);
		for (size_t i = 0; i < events->descriptors->len; i++) {
			const struct perf_descriptor *owner = perf_events_descriptor(events, i);
			g_array_append_vals(
				events->rings,
				&(struct perf_ring){ owner->fd, owner->cpu, .events = events }, 1);
		}
		if (opened && map_all_rings(events))
			return true;
		g_array_set_size(events->rings, 0);
		g_array_set_size(events->descriptors, 0);
		if (!opened)
			return false;
		if (events->ring_size <= events->min_ring_size)
			return error_set(
				error, ENOMEM,
				"no locked memory is left for the kernel's buffers; raise ulimit -l, or end other profilers");
	}
}

static bool attach_another(struct perf_events *events, pid_t tid, GError **error)
{
	for (size_t i = 0; i < events->rings->len; i++) {
		const struct perf_ring *ring = ring_at(events, i);
		if (!open_on(events, tid, (int)ring->cpu) ||
		    ioctl(perf_events_descriptor(events, events->descriptors->len - 1)->fd,
			  PERF_EVENT_IOC_SET_OUTPUT, ring->fd))
			return event_explain_failure(errno, error);
	}
	return true;
}

bool perf_events_attach(struct perf_events *events, pid_t tid, GError **error)
{
	size_t first = events->descriptors->len;
	if (!events->ring_size
		    ? !open_everywhere(events, tid, error)
		    : !(events->rings->len ? attach_another : attach_first)(events, tid, error))
		return false;
	for (size_t i = first; i < events->descriptors->len; i++) {
		int fd = perf_events_descriptor(events, i)->fd;
		if (events->bpf_program >= 0 &&
		    ioctl(fd, PERF_EVENT_IOC_SET_BPF, events->bpf_program))
			return error_set(error, errno,
					 "cannot attach the BPF program: %s; try --capture perf",
					 g_strerror(errno));
		if (!events->attributes.enable_on_exec)
			ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
	}
	return true;
}

bool perf_events_attach_cpus(struct perf_events *events, const bool *cpus, int cgroup,
			     GError **error)
{
	events->cpus = cpus;
	events->is_per_cpu = events->is_on_machine = true;
	events->attributes.inherit = 0;
	bool is_attached = perf_events_attach(events, cgroup, error);
	events->cpus = NULL;
	return is_attached;
}

void perf_events_detach(struct perf_events *events, pid_t tid)
{
	for (size_t i = events->descriptors->len; i--;) {
		if (perf_events_descriptor(events, i)->tid == tid)
			g_array_remove_index(events->descriptors, i);
	}
}

void perf_events_enable(const struct perf_events *events)
{
	for (size_t i = 0; i < events->descriptors->len; i++)
		ioctl(perf_events_descriptor(events, i)->fd, PERF_EVENT_IOC_ENABLE, 0);
}

void perf_events_disable(const struct perf_events *events)
{
	for (size_t i = 0; i < events->descriptors->len; i++)
		ioctl(perf_events_descriptor(events, i)->fd, PERF_EVENT_IOC_DISABLE, 0);
}

void perf_events_disable_thread(const struct perf_events *events, pid_t tid)
{
	for (size_t i = 0; i < events->descriptors->len; i++) {
		if (perf_events_descriptor(events, i)->tid == tid)
			ioctl(perf_events_descriptor(events, i)->fd, PERF_EVENT_IOC_DISABLE, 0);
	}
}

struct perf_reading perf_descriptor_read(const struct perf_descriptor *descriptor)
{
	struct perf_reading reading = { 0 };
	return read(descriptor->fd, &reading, sizeof(reading)) > 0 ? reading
								   : (struct perf_reading){ 0 };
}

/* A thread's event for one CPU is enabled wherever the thread runs, but runs only there. */
struct perf_reading perf_events_read(const struct perf_events *events)
{
	struct perf_reading total = { 0 };
	uint64_t thread_enabled = 0;
	for (size_t i = 0; i < events->descriptors->len; i++) {
		const struct perf_descriptor *descriptor = perf_events_descriptor(events, i);
		struct perf_reading reading = perf_descriptor_read(descriptor);
		if (events->is_on_machine || (i && descriptor[-1].tid != descriptor->tid))
			thread_enabled = 0;
		total.count += reading.count;
		total.lost += reading.lost;
		total.running += reading.running;
		total.enabled += reading.enabled - MIN(thread_enabled, reading.enabled);
		thread_enabled = MAX(thread_enabled, reading.enabled);
	}
	/* Time on the other kind of core is no time without a counter. */
	if (events->misses_cpus)
		total.enabled = total.running;
	return total;
}
