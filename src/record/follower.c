#include "record/follower.h"

#include <errno.h>
#include <signal.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "os/advice.h"
#include "record/attacher.h"
#include "record/sideband.h"

#define SIDEBAND_RING_SIZE (128 << 10)
#define MIN_SIDEBAND_RING_SIZE (16 << 10)

void follower_init(struct follower *follower, struct recording *recording,
		   void (*drain)(void *context), void *context)
{
	*follower = (struct follower){ recording,	  epoll_create1(EPOLL_CLOEXEC),
				       g_ptr_array_new(), g_ptr_array_new(),
				       .drain = drain,	  context };
}

void follower_deinit(struct follower *follower)
{
	g_ptr_array_unref(follower->sets);
	g_ptr_array_unref(follower->pending_rings);
	close(follower->fd);
}

void follower_add(struct follower *follower, struct perf_events *events)
{
	g_ptr_array_add(follower->sets, events);
}

void follower_add_sideband(struct follower *follower, struct perf_events *events)
{
	sideband_request(&events->attributes);
	events->ring_size = SIDEBAND_RING_SIZE * (geteuid() ? 1 : 4);
	events->min_ring_size = MIN_SIDEBAND_RING_SIZE;
	follower_add(follower, events);
}

static void watch(struct follower *follower, int fd, uint32_t flags)
{
	struct epoll_event event = { .events = EPOLLIN | flags, .data.fd = fd };
	epoll_ctl(follower->fd, EPOLL_CTL_ADD, fd, &event);
}

void follower_watch_edges(struct follower *follower, int fd)
{
	watch(follower, fd, EPOLLET);
}

bool follower_attach_thread(struct follower *follower, pid_t tid, GError **error)
{
	for (size_t set = 0; set < follower->sets->len; set++) {
		struct perf_events *events = follower->sets->pdata[set];
		size_t first = events->descriptors->len;
		if (!perf_events_attach(events, tid, error))
			return false;
		for (size_t i = first; events->ring_size && i < events->descriptors->len;
		     i++, follower->watched_count++)
			watch(follower, perf_events_descriptor(events, i)->fd, 0);
	}
	return true;
}

void follower_withdraw_thread(struct follower *follower, pid_t tid)
{
	for (size_t set = 0; set < follower->sets->len; set++)
		perf_events_disable_thread(follower->sets->pdata[set], tid);
}

static bool attach_machine(struct follower *follower, const struct machine_filter *filter,
			   GError **error)
{
	g_autofree bool *all = targets_parse_cpus(NULL, NULL),
			*chosen = targets_parse_cpus(filter->cpus, error);
	int cgroup = chosen && filter->cgroup ? targets_open_cgroup(filter->cgroup, error) : -1;
	bool is_attached = chosen && (cgroup >= 0 || !filter->cgroup);
	follower->is_machine = true;
	follower->process_group = filter->process_group;
	tasks_await_entry(follower->recording->tasks);
	for (size_t set = 0; is_attached && set < follower->sets->len; set++) {
		struct perf_events *events = follower->sets->pdata[set];
		is_attached = perf_events_attach_cpus(events, set ? chosen : all,
						      set && events->bpf_program < 0 ? cgroup : -1,
						      error);
		for (size_t i = 0; i < events->rings->len; i++)
			watch(follower, g_array_index(events->rings, struct perf_ring, i).fd, 0);
	}
	if (cgroup >= 0)
		close(cgroup);
	if (error && *error && (*error)->code == EACCES) {
		g_clear_error(error);
		error_set(error, EACCES, "that needs root, or " ADVICE_BPF);
	}
	g_prefix_error(error, "the whole machine: ");
	return is_attached;
}

bool follower_attach(struct follower *follower, const struct targets *targets, GError **error)
{
	if (targets->is_machine)
		return attach_machine(follower, &targets->filter, error);
	if (!targets->waiting_child)
		return attacher_run(follower, targets, error);
	for (size_t i = 0; i < follower->sets->len; i++)
		((struct perf_events *)follower->sets->pdata[i])->attributes.enable_on_exec = 1;
	if (follower_attach_thread(follower, targets->waiting_child, error))
		return true;
	g_prefix_error(error, "the command: ");
	return false;
}

static void forget_ended_events(struct follower *follower)
{
	struct epoll_event ready[64];
	int count = epoll_wait(follower->fd, ready, G_N_ELEMENTS(ready), 0);
	for (int i = 0; i < count; i++) {
		if (ready[i].events & EPOLLHUP &&
		    !epoll_ctl(follower->fd, EPOLL_CTL_DEL, ready[i].data.fd, NULL))
			follower->watched_count--;
	}
}

void follower_look(struct follower *follower)
{
	forget_ended_events(follower);
	g_ptr_array_set_size(follower->pending_rings, 0);
	for (size_t set = 0; set < follower->sets->len; set++) {
		const GArray *rings =
			((const struct perf_events *)follower->sets->pdata[set])->rings;
		for (size_t i = 0; i < rings->len; i++) {
			struct perf_ring *ring = &g_array_index(rings, struct perf_ring, i);
			if (perf_ring_peek(ring))
				g_ptr_array_add(follower->pending_rings, ring);
		}
	}
}

struct perf_ring *follower_earliest(struct follower *follower)
{
	GPtrArray *pending = follower->pending_rings;
	struct perf_ring *earliest = NULL;
	for (size_t i = pending->len; i--;) {
		struct perf_ring *ring = pending->pdata[i];
		if (!perf_ring_peek(ring))
			g_ptr_array_remove_index_fast(pending, i);
		else if (!earliest || ring->next_time < earliest->next_time)
			earliest = ring;
	}
	if (earliest && follower->attacher)
		attacher_note_record(follower->attacher, earliest->next);
	return earliest;
}

bool follower_has_targets(const struct follower *follower)
{
	if (follower->is_machine)
		return !follower->process_group || !kill(-follower->process_group, 0) ||
		       errno != ESRCH;
	return follower->watched_count && tasks_process_count(follower->recording->tasks);
}

void follower_disable(const struct follower *follower)
{
	for (size_t i = 0; i < follower->sets->len; i++) {
		const struct perf_events *events = follower->sets->pdata[i];
		if (i || events->attributes.sample_period)
			perf_events_disable(events);
	}
}
