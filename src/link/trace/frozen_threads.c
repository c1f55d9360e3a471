#include "link/trace/frozen_threads.h"

#include <errno.h>

#include "link/trace/blocked_calls.h"
#include "link/trace/reaper.h"
#include "os/cleanup.h"
#include "os/clock.h"
#include "os/proc_files.h"

#define MAX_ROUNDS 64
#define LATE_THREAD_PATIENCE NS_PER_SECOND /* for one that waits for a CPU */

static bool is_alive(pid_t tid)
{
	char state = proc_files_state(tid);
	return state && state != 'Z' && state != 'X';
}

static bool holds(const struct frozen_threads *threads, pid_t tid)
{
	for (size_t i = 0; i < threads->all->len; i++) {
		if (frozen_thread_at(threads, i)->tid == tid)
			return true;
	}
	return false;
}

/*
 * A signal for a traced thread is not ignored, but wakes any other that has not stopped, and so
 * ends its wait. The usual one is SIGCHLD, so threads with children are seized last and let go
 * first.
 */
static bool has_children(pid_t pid, pid_t tid)
{
	g_autofree char *name = g_strdup_printf("task/%d/children", tid);
	g_autofree char *children = proc_files_read(pid, name, NULL);
	return children && *children;
}

/* Seizing stops nothing yet. Returns how many threads are new. */
static size_t seize(struct frozen_threads *threads, GHashTable *known, enum freeze_extent extent,
		    struct blocked_calls *calls, bool leaves_parents)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/task", threads->pid);
	g_autoptr(GDir) listing = g_dir_open(path, 0, NULL);
	size_t count = 0;
	for (const char *name; listing && (name = g_dir_read_name(listing));) {
		struct tracee thread = { .tid = (pid_t)g_ascii_strtoll(name, NULL, 10) };
		if (extent == FREEZE_ONE && threads->all->len)
			break;
		if (g_hash_table_contains(known, GINT_TO_POINTER(thread.tid)))
			continue;
		count++;
		if (leaves_parents && has_children(threads->pid, thread.tid))
			continue;
		g_hash_table_add(known, GINT_TO_POINTER(thread.tid));
		blocked_calls_note(calls, threads->pid, thread.tid);
		if (reaper_seize(threads, thread.tid)) {
			g_array_append_val(threads->all, thread);
			continue;
		}
		/* One that is ending is refused too. */
		int cause = errno;
		if (is_alive(thread.tid)) {
			threads->refusal = cause;
			threads->refuser = thread.tid;
		}
	}
	return count;
}

static void stop_from(struct frozen_threads *threads, size_t first, int64_t patience,
		      struct blocked_calls *calls)
{
	for (size_t i = first; i < threads->all->len; i++)
		ptrace(PTRACE_INTERRUPT, frozen_thread_at(threads, i)->tid, 0, 0);
	int64_t deadline = clock_now() + patience;
	for (size_t i = threads->all->len; i-- > first;) {
		struct tracee *thread = frozen_thread_at(threads, i);
		enum tracee_stop stop = tracee_settle(thread, deadline);
		if (stop == STOP_INTERRUPT)
			blocked_calls_resume(calls, threads->pid, thread);
		if (stop == STOP_ENDED) {
			reaper_reap(threads->pid, thread->tid);
			g_array_remove_index(threads->all, i);
		}
	}
}

/* An exec by a thread that was found late ends the others, and takes over the first one's id. */
static bool are_still_stopped(struct frozen_threads *threads)
{
	bool are_all = true;
	for (size_t i = 0; i < threads->all->len; i++) {
		struct tracee *thread = frozen_thread_at(threads, i);
		thread->is_stopped = thread->is_stopped && tracee_is_unchanged(thread);
		are_all &= thread->is_stopped;
	}
	return are_all;
}

bool frozen_threads_init(struct frozen_threads *threads, pid_t pid, enum freeze_extent extent,
			 int64_t patience)
{
	*threads =
		(struct frozen_threads){ .pid = pid,
					 .all = g_array_new(false, false, sizeof(struct tracee)) };
	g_autoptr(GHashTable) known = g_hash_table_new(NULL, NULL);
	SCOPED(blocked_calls) calls;
	blocked_calls_init(&calls);
	SCOPED(reaper) reaper;
	reaper_init(&reaper);
	/* Until it stops, a thread can start others. */
	for (int round = 0; round < MAX_ROUNDS; round++) {
		size_t first = threads->all->len;
		/* After an exec the first thread's id is another thread's. */
		if (!threads->refusal && !holds(threads, pid) && is_alive(pid))
			g_hash_table_remove(known, GINT_TO_POINTER(pid));
		if (!seize(threads, known, extent, &calls, !round))
			return are_still_stopped(threads) && !threads->refusal && threads->all->len;
		stop_from(threads, first, patience, &calls);
	}
	return false;
}

/* A tick that came as the thread began to wait is raised only as we wake it. */
static void take_signals(struct tracee *thread)
{
	if (thread->is_stopped && tracee_take_signals(thread) && thread->is_stopped)
		blocked_call_restart(thread);
}

/* Our interrupt may have ended its wait with EINTR, which can be undone only once it has stopped.
 */
static void let_late_thread_go(struct tracee *thread, int64_t deadline)
{
	enum tracee_stop stop;
	char state;
	do {
		state = proc_files_state(thread->tid);
		stop = tracee_settle(thread, state == 'R' ? clock_now() + NS_PER_MS : 0);
	} while (stop == STOP_NONE && (state == 'R' || state == 't') && clock_now() < deadline);
	if (stop == STOP_INTERRUPT)
		blocked_call_restart(thread);
	take_signals(thread);
	ptrace(PTRACE_DETACH, thread->tid, 0, 0);
}

void frozen_threads_deinit(struct frozen_threads *threads)
{
	if (!threads->all)
		return;
	for (size_t i = 0; i < threads->all->len; i++)
		take_signals(frozen_thread_at(threads, i));
	for (size_t i = 0; threads->all->len > 1 && i < threads->all->len; i++) {
		const struct tracee *thread = frozen_thread_at(threads, i);
		if (thread->is_stopped && has_children(threads->pid, thread->tid))
			ptrace(PTRACE_DETACH, thread->tid, 0, 0);
	}
	for (size_t i = 0; i < threads->all->len; i++) {
		if (frozen_thread_at(threads, i)->is_stopped)
			ptrace(PTRACE_DETACH, frozen_thread_at(threads, i)->tid, 0, 0);
	}
	int64_t deadline = clock_now() + LATE_THREAD_PATIENCE;
	for (size_t i = 0; i < threads->all->len; i++) {
		if (!frozen_thread_at(threads, i)->is_stopped)
			let_late_thread_go(frozen_thread_at(threads, i), deadline);
	}
	g_clear_pointer(&threads->all, g_array_unref);
}
