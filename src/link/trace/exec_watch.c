#include "link/trace/exec_watch.h"

#include <errno.h>
#include <semaphore.h>
#include <sys/eventfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "link/trace/blocked_calls.h"
#include "link/trace/tracer.h"
#include "os/clock.h"
#include "os/proc_files.h"

#define LOOK_INTERVAL NS_PER_MS
/* Nothing tells us of an exec that has failed. Meanwhile no debugger can have the thread. */
#define PATIENCE (5 * NS_PER_SECOND)

enum state {
	WATCHING,
	HOLDING,
	OVER,
};

struct exec_watch {
	pid_t pid;
	pid_t asker; /* 0 once its child is traced instead */
	struct tracee thread;
	int bell;
	int refusal;
	int state;
	bool is_cancelled;
	GThread *tracer;
	sem_t has_seized;
	sem_t may_go_on;
	exec_job *job;
	void *context;
};

/* A thread that is not the first takes the first's id, which counts once it has been waited for. */
static bool has_become_first(struct exec_watch *watch)
{
	siginfo_t stop;
	waitid(P_PID, watch->pid, &stop, WSTOPPED | WNOHANG | __WALL | __WNOTHREAD);
	if (watch->thread.tid == watch->pid || ptrace(PTRACE_GETSIGINFO, watch->pid, 0, &stop))
		return false;
	watch->thread.tid = watch->pid;
	return true;
}

static void go_to_child(struct exec_watch *watch)
{
	unsigned long child = 0;
	ptrace(PTRACE_GETEVENTMSG, watch->thread.tid, 0, &child);
	__atomic_store_n(&watch->asker, 0, __ATOMIC_RELEASE);
	ptrace(PTRACE_DETACH, watch->thread.tid, 0, 0);
	watch->thread.tid = (pid_t)child;
	__atomic_store_n(&watch->pid, (pid_t)child, __ATOMIC_RELAXED);
}

/* A traced thread is woken even by a signal that it ignores. */
static void pass_signal_on(struct tracee *thread)
{
	if (tracee_load_registers(thread))
		blocked_call_restart(thread);
	tracee_expect_signal(thread, thread->signal);
	ptrace(PTRACE_CONT, thread->tid, 0, thread->signal);
}

static bool await_exec(struct exec_watch *watch)
{
	struct tracee *thread = &watch->thread;
	int64_t deadline = clock_now() + PATIENCE;
	int64_t last_hope = 0;
	while (!__atomic_load_n(&watch->is_cancelled, __ATOMIC_RELAXED)) {
		int64_t now = clock_now();
		enum tracee_stop stop = tracee_wait(thread, now + LOOK_INTERVAL);
		if (stop == STOP_EXEC)
			return tracee_interrupt_again(thread, 0);
		if (stop == STOP_VFORK) {
			go_to_child(watch);
		} else if (stop == STOP_SIGNAL) {
			pass_signal_on(thread);
		} else if (stop == STOP_INTERRUPT) {
			ptrace(thread->signal == SIGTRAP ? PTRACE_CONT : PTRACE_LISTEN, thread->tid,
			       0, 0);
		} else if (stop == STOP_ENDED && !has_become_first(watch)) {
			/* Its old id goes a moment before it stops under the new one. */
			last_hope = last_hope ?: now + PATIENCE;
			if (thread->tid == watch->pid || proc_files_state(thread->tid) ||
			    now > last_hope)
				return false;
			g_usleep(LOOK_INTERVAL / NS_PER_US);
		} else if (now > deadline && proc_files_state(thread->tid) != 'D') {
			return false;
		}
	}
	return false;
}

static void announce(struct exec_watch *watch, enum state state)
{
	__atomic_store_n(&watch->state, state, __ATOMIC_RELEASE);
	eventfd_write(watch->bell, 1);
}

static void *trace(void *argument)
{
	struct exec_watch *watch = argument;
	tracer_prepare_thread();
	if (ptrace(PTRACE_SEIZE, watch->thread.tid, 0,
		   PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEVFORK))
		watch->refusal = errno;
	sem_post(&watch->has_seized);
	if (watch->refusal || !await_exec(watch)) {
		announce(watch, OVER);
		return NULL;
	}
	announce(watch, HOLDING);
	TEMP_FAILURE_RETRY(sem_wait(&watch->may_go_on));
	struct frozen_threads threads = { .pid = watch->pid,
					  .all = g_array_new(false, false, sizeof(struct tracee)) };
	g_array_append_val(threads.all, watch->thread);
	if (watch->job)
		watch->job(watch->context, &threads);
	frozen_threads_deinit(&threads);
	return NULL;
}

struct exec_watch *exec_watch_new(pid_t pid, pid_t tid, int bell)
{
	struct exec_watch *watch = g_new(struct exec_watch, 1);
	*watch = (struct exec_watch){ .pid = pid, .asker = tid, .thread.tid = tid, .bell = bell };
	sem_init(&watch->has_seized, 0, 0);
	sem_init(&watch->may_go_on, 0, 0);
	watch->tracer = g_thread_new("exec watch", trace, watch);
	TEMP_FAILURE_RETRY(sem_wait(&watch->has_seized));
	int refusal = watch->refusal;
	if (!refusal)
		return watch;
	exec_watch_free(watch);
	errno = refusal;
	return NULL;
}

bool exec_watch_traces(const struct exec_watch *watch, pid_t tid)
{
	return __atomic_load_n(&watch->asker, __ATOMIC_ACQUIRE) == tid;
}

bool exec_watch_is_for(const struct exec_watch *watch, pid_t pid)
{
	return __atomic_load_n(&watch->pid, __ATOMIC_RELAXED) == pid;
}

static void join(struct exec_watch *watch)
{
	sem_post(&watch->may_go_on);
	g_clear_pointer(&watch->tracer, g_thread_join);
}

bool exec_watch_serve(struct exec_watch *watch, exec_job *job, void *context)
{
	int state = __atomic_load_n(&watch->state, __ATOMIC_ACQUIRE);
	if (state == HOLDING) {
		watch->job = job;
		watch->context = context;
		join(watch);
	}
	return state != WATCHING;
}

void exec_watch_free(struct exec_watch *watch)
{
	__atomic_store_n(&watch->is_cancelled, true, __ATOMIC_RELAXED);
	join(watch);
	g_free(watch);
}
