#include "heap/frozen_threads.h"

#include <errno.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

#define MAX_ROUNDS 16

static bool is_known(const GArray *threads, pid_t tid)
{
	for (size_t i = 0; i < threads->len; i++) {
		if (g_array_index(threads, struct frozen_thread, i).tid == tid)
			return true;
	}
	return false;
}

/* Returns an errno. The first thread's exit status is left for whoever waits for the process. */
static int freeze(pid_t pid, struct frozen_thread *thread)
{
	siginfo_t stop = { 0 };
	if (ptrace(PTRACE_SEIZE, thread->tid, 0, 0) ||
	    ptrace(PTRACE_INTERRUPT, thread->tid, 0, 0) ||
	    waitid(P_PID, thread->tid, &stop,
		   WSTOPPED | WEXITED | __WALL | (thread->tid == pid ? WNOWAIT : 0)))
		return errno;
	/* A stop of our own making has more bits set than a signal's number. */
	thread->held_signal = stop.si_status < _NSIG ? stop.si_status : 0;
	struct user_regs_struct registers;
	if (ptrace(PTRACE_GETREGS, thread->tid, 0, &registers))
		return errno;
	thread->sp = registers.rsp;
	thread->thread_pointer = registers.fs_base;
	_Static_assert(sizeof(registers) <= sizeof(thread->registers), "room for all registers");
	memcpy(thread->registers, &registers, sizeof(registers));
	return 0;
}

bool frozen_threads_freeze(GArray *threads, pid_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
	g_autoptr(GDir) listing = g_dir_open(path, 0, NULL);
	size_t refusals = 0;
	size_t seen = 0;
	for (size_t round = 0, known = SIZE_MAX;
	     listing && known != threads->len && round < MAX_ROUNDS; round++) {
		known = threads->len;
		refusals = seen = 0;
		g_dir_rewind(listing);
		for (const char *name; (name = g_dir_read_name(listing)); seen++) {
			struct frozen_thread thread = { .tid = (pid_t)g_ascii_strtoll(name, NULL,
										      10) };
			if (is_known(threads, thread.tid))
				continue;
			int failure = freeze(pid, &thread);
			if (!failure)
				g_array_append_val(threads, thread);
			refusals += failure && failure != ESRCH;
		}
	}
	return !refusals || seen == 1;
}

void frozen_threads_thaw(GArray *threads)
{
	for (size_t i = 0; i < threads->len; i++) {
		const struct frozen_thread *thread =
			&g_array_index(threads, struct frozen_thread, i);
		/* One that was killed meanwhile stays a zombie until its tracer has seen that. */
		if (ptrace(PTRACE_DETACH, thread->tid, 0, thread->held_signal) && i)
			waitpid(thread->tid, NULL, __WALL);
	}
}
