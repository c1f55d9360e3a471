#include "record/perf_events.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "profile/error.h"

static void close_fd(void *fd)
{
	close(*(int *)fd);
}

void perf_events_init(struct perf_events *events, uint64_t software_event)
{
	*events = (struct perf_events){
		.attributes = {
			.size = sizeof(events->attributes),
			.type = PERF_TYPE_SOFTWARE,
			.config = software_event,
			.sample_type = PERF_RING_SAMPLE_TYPE,
			.sample_id_all = 1,
			.inherit = 1,
			.disabled = 1,
			.exclude_hv = 1,
			.use_clockid = 1,
			.clockid = CLOCK_MONOTONIC,
			.watermark = 1,
		},
		.bpf_program = -1,
		.fds = g_array_new(false, false, sizeof(int)),
		.rings = g_array_new(false, false, sizeof(struct perf_ring)),
	};
	g_array_set_clear_func(events->fds, close_fd);
	g_array_set_clear_func(events->rings, (GDestroyNotify)perf_ring_unmap);
}

void perf_events_deinit(struct perf_events *events)
{
	g_clear_pointer(&events->rings, g_array_unref);
	g_clear_pointer(&events->fds, g_array_unref);
}

static int open_event(const struct perf_event_attr *attributes, pid_t tid, int cpu)
{
	return (int)syscall(SYS_perf_event_open, attributes, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

bool perf_events_are_allowed(const struct perf_events *events)
{
	int fd = open_event(&events->attributes, 0, -1);
	return fd >= 0 && !close(fd);
}

int64_t perf_events_setting(const char *name, int64_t fallback)
{
	g_autofree char *path = g_strconcat("/proc/sys/kernel/", name, NULL);
	g_autofree char *text = NULL;
	return g_file_get_contents(path, &text, NULL, NULL) ? g_ascii_strtoll(text, NULL, 10)
							    : fallback;
}

bool perf_events_explain(int cause, GError **error)
{
	const char *remedy = "";
	if (cause == EMFILE)
		remedy = "; each thread needs a descriptor or two for each CPU, so raise ulimit -n";
	else if (cause == EACCES && perf_events_setting("perf_event_paranoid", 0) > 2)
		remedy = "; run as root, or set the sysctl kernel.perf_event_paranoid to 2";
	else if (cause == EACCES)
		remedy = "; only root can sample another user's or a privileged process";
	else if (cause == EPERM || cause == ENOSYS)
		remedy =
			"; a seccomp filter or this kernel forbids it, so in a container add --cap-add PERFMON";
	return error_set(error, cause, "perf_event_open failed: %s%s", g_strerror(cause), remedy);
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

static bool open_with_rings(struct perf_events *events, pid_t tid, GError **error)
{
	/* The level at which a ring wakes its reader is fixed when the event is opened. */
	struct perf_event_attr attributes = events->attributes;
	if (!attributes.wakeup_watermark)
		attributes.wakeup_watermark = events->ring_size / 4;
	long cpu_count = sysconf(_SC_NPROCESSORS_CONF);
	for (int cpu = 0; cpu < cpu_count; cpu++) {
		struct perf_ring ring = { .fd = open_event(&attributes, tid, cpu), .cpu = cpu };
		if (ring.fd < 0 && errno == ENODEV)
			continue;
		if (ring.fd < 0)
			return perf_events_explain(errno, error);
		g_array_append_val(events->fds, ring.fd);
		g_array_append_val(events->rings, ring);
	}
	return true;
}

static bool attach_first(struct perf_events *events, pid_t tid, GError **error)
{
	for (;; events->ring_size /= 2) {
		bool opened = open_with_rings(events, tid, error);
		if (opened && map_all_rings(events))
			return true;
		g_array_set_size(events->rings, 0);
		g_array_set_size(events->fds, 0);
		if (!opened)
			return false;
		if (events->ring_size == events->min_ring_size)
			return error_set(
				error, ENOMEM,
				"no locked memory is left for the kernel's buffers; raise ulimit -l, or end other profilers");
	}
}

static bool attach_another(struct perf_events *events, pid_t tid, GError **error)
{
	for (size_t i = 0; i < events->rings->len; i++) {
		const struct perf_ring *ring = ring_at(events, i);
		int fd = open_event(&events->attributes, tid, (int)ring->cpu);
		if (fd >= 0)
			g_array_append_val(events->fds, fd);
		if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd))
			return perf_events_explain(errno, error);
	}
	return true;
}

bool perf_events_attach(struct perf_events *events, pid_t tid, GError **error)
{
	size_t first = events->fds->len;
	if (!(events->rings->len ? attach_another : attach_first)(events, tid, error))
		return false;
	for (size_t i = first; i < events->fds->len; i++) {
		int fd = g_array_index(events->fds, int, i);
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

void perf_events_disable(const struct perf_events *events)
{
	for (size_t i = 0; i < events->fds->len; i++)
		ioctl(g_array_index(events->fds, int, i), PERF_EVENT_IOC_DISABLE, 0);
}

uint64_t perf_events_count(const struct perf_events *events)
{
	uint64_t total = 0;
	for (size_t i = 0; i < events->fds->len; i++) {
		uint64_t count;
		if (read(g_array_index(events->fds, int, i), &count, sizeof(count)) ==
		    sizeof(count))
			total += count;
	}
	return total;
}
