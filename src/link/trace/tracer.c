#include "link/trace/tracer.h"

#include <glib.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/own_process.h"
#include "os/proc_files.h"

#define STACK_SIZE (1 << 20)
#define MAX_GENERATIONS 256
#define TRACER_NAME "tally tracer"

static pid_t recorder;

struct tracing {
	void (*job)(void *context);
	void *context;
	bool is_done;
};

void tracer_prepare_thread(void)
{
	prctl(PR_SET_TIMERSLACK, 1);
	own_process_wake_promptly();
	prctl(PR_SET_NAME, TRACER_NAME);
}

bool tracer_is_tallys(pid_t tid)
{
	g_autofree char *name = proc_files_name(tid);
	return !g_strcmp0(name, TRACER_NAME);
}

bool tracer_is_orphaned(void)
{
	return getpid() != recorder && getppid() != recorder;
}

static void *run_job(void *argument)
{
	struct tracing *tracing = argument;
	tracer_prepare_thread();
	tracing->job(tracing->context);
	tracing->is_done = true;
	return NULL;
}

static void start_countdown(int number)
{
	alarm(TRACER_MAX_LIFE);
}

static int run_process(void *tracing)
{
	setpgid(0, 0);
	signal(SIGALRM, SIG_DFL);
	signal(SIGUSR1, start_countdown);
	prctl(PR_SET_PDEATHSIG, SIGUSR1);
	sigset_t blocked;
	sigfillset(&blocked);
	sigdelset(&blocked, SIGALRM);
	sigdelset(&blocked, SIGUSR1);
	sigprocmask(SIG_SETMASK, &blocked, NULL);
	if (!tracer_is_orphaned())
		run_job(tracing);
	_exit(0);
}

static bool is_descendant(pid_t pid)
{
	for (int i = 0; i < MAX_GENERATIONS && pid && pid != getpid(); i++)
		pid = proc_files_parent(pid);
	return pid == getpid();
}

bool tracer_run(pid_t target, void (*job)(void *context), void *context)
{
	struct tracing tracing = { .job = job, .context = context };
	recorder = getpid();
	/* Yama lets only an ancestor trace, and another process is none. */
	if (is_descendant(target)) {
		g_thread_join(g_thread_new("tracer", run_job, &tracing));
		return true;
	}
	g_autofree char *stack = g_malloc(STACK_SIZE);
	pid_t pid = clone(run_process, stack + STACK_SIZE, CLONE_VM | CLONE_FILES | CLONE_VFORK,
			  &tracing);
	if (pid > 0)
		TEMP_FAILURE_RETRY(waitpid(pid, NULL, __WCLONE));
	return tracing.is_done;
}
