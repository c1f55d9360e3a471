/* Each mode starts or ends a process in its own way, after or around its work. */
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "modes.h"

static char *const again[] = { "/proc/self/exe", "work", NULL };

static FRAME void work(void)
{
	spin(WORK_MS);
}

static FRAME void *worker(void *unused)
{
	prctl(PR_SET_NAME, "named-worker");
	work();
	return NULL;
}

static FRAME void *forker(void *unused)
{
	if (fork() == 0) {
		work();
		_exit(0);
	}
	wait(NULL);
	return NULL;
}

static FRAME void *execer(void *unused)
{
	execv(again[0], again);
	abort();
}

static void in_thread(void *(*body)(void *))
{
	pthread_t thread;
	pthread_create(&thread, NULL, body, NULL);
	pthread_join(thread, NULL);
}

static FRAME void named_thread(void)
{
	in_thread(worker);
}

static FRAME void fork_in_thread(void)
{
	in_thread(forker);
}

static FRAME void exec_in_thread(void)
{
	in_thread(execer);
}

static FRAME void main_exits_first(void)
{
	pthread_t thread;
	pthread_create(&thread, NULL, worker, NULL);
	pthread_exit(NULL);
}

static FRAME void *long_worker(void *unused)
{
	spin(60000);
	return NULL;
}

static FRAME void main_exits_for_long(void)
{
	pthread_t thread;
	pthread_create(&thread, NULL, long_worker, NULL);
	pthread_exit(NULL);
}

static FRAME void by_vfork(void)
{
	if (vfork() == 0) {
		execv(again[0], again);
		_exit(1);
	}
	wait(NULL);
}

static FRAME void by_posix_spawn(void)
{
	pid_t child;
	posix_spawn(&child, again[0], NULL, NULL, again, environ);
	wait(NULL);
}

static FRAME void by_daemon(void)
{
	if (daemon(0, 0) != 0)
		abort();
#ifdef __GLIBC__
	closefrom(0);
#endif
	work();
}

static FRAME void end_by_exit(void)
{
	work();
	_exit(42);
}

static FRAME void end_by_abort(void)
{
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
	work();
	abort();
}

static FRAME void end_by_sigterm(void)
{
	work();
	raise(SIGTERM);
}

static FRAME void end_by_sigkill(void)
{
	work();
	raise(SIGKILL);
}

MODES(MODE(work), MODE(named_thread), MODE(fork_in_thread), MODE(exec_in_thread),
      MODE(main_exits_first), MODE(main_exits_for_long), MODE(by_vfork), MODE(by_posix_spawn),
      MODE(by_daemon), MODE(end_by_exit), MODE(end_by_abort), MODE(end_by_sigterm),
      MODE(end_by_sigkill))
