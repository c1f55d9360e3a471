#include "link/trace/frozen_threads.h"

#include <errno.h>

#include "link/trace/blocked_calls.h"
#include "os/cleanup.h"
#include "os/clock.h"
#include "os/proc_files.h"

#define MAX_ROUNDS 64

/* Seizing stops nothing yet. Returns how many threads are new. */
static size_t seize(struct frozen_threads *threads, GHashTable *known, enum freeze_extent extent,
		    struct blocked_calls *calls)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/task", threads->pid);
	g_autoptr(GDir) listing = g_dir_open(path, 0, NULL);
	size_t count = 0;
	for (const char *name; listing && (name = g_dir_read_name(listing));) {
		struct tracee thread = { .tid = (pid_t)g_ascii_strtoll(name, NULL, 10) };
		if (extent == FREEZE_ONE && threads->all->len)
			break;
		if (!g_hash_table_add(known, GINT_TO_POINTER(thread.tid)))
			continue;
		count++;
		blocked_calls_note(calls, threads->pid, thread.tid);
		if (!ptrace(PTRACE_SEIZE, thread.tid, 0, PTRACE_O_TRACESYSGOOD)) {
			g_array_append_val(threads->all, thread);
			continue;
		}
		/* One that is ending is refused too. */
		int cause = errno;
		char state = proc_files_state(thread.tid);
		if (state && state != 'Z' && state != 'X') {
			threads->refusal = cause;
			threads->refuser = thread.tid;
		}
	}
	return count;
}

static bool stop_from(struct frozen_threads *threads, size_t first, int64_t patience,
		      struct blocked_calls *calls)
{
	for (size_t i = first; i < threads->all->len; i++)
		ptrace(PTRACE_INTERRUPT, frozen_thread_at(threads, i)->tid, 0, 0);
	int64_t deadline = clock_now() + patience;
	bool are_stopped = true;
	for (size_t i = threads->all->len; i-- > first;) {
		struct tracee *thread = frozen_thread_at(threads, i);
		enum tracee_stop stop = tracee_settle(thread, deadline);
		if (stop == STOP_INTERRUPT)
			blocked_calls_resume(calls, threads->pid, thread);
		else if (stop == STOP_ENDED)
			g_array_remove_index(threads->all, i);
		are_stopped &= stop != STOP_NONE;
	}
	return are_stopped;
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
	bool are_stopped = true;
	/* Until it stops, a thread can start others. */
	for (int round = 0; round < MAX_ROUNDS; round++) {
		size_t first = threads->all->len;
		if (!seize(threads, known, extent, &calls))
			return are_stopped && !threads->refusal && threads->all->len;
		are_stopped &= stop_from(threads, first, patience, &calls);
	}
	return false;
}

void frozen_threads_deinit(struct frozen_threads *threads)
{
	for (size_t i = 0; threads->all && i < threads->all->len; i++) {
		struct tracee *thread = frozen_thread_at(threads, i);
		if (!thread->is_stopped && tracee_settle(thread, 0) == STOP_INTERRUPT)
			blocked_call_restart(thread);
		/* A tick that came as the thread began to wait is raised only as we wake it. */
		if (thread->is_stopped && tracee_drop_tick(thread) && thread->is_stopped)
			blocked_call_restart(thread);
		ptrace(PTRACE_DETACH, thread->tid, 0, 0);
	}
	g_clear_pointer(&threads->all, g_array_unref);
}
