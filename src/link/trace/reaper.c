#include "link/trace/reaper.h"

#include <errno.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "os/clock.h"

#define REAPER_SIGNAL SIGSTKFLT /* which the kernel never sends */
#define INTERVAL (10 * NS_PER_MS)

/* Only during the call, while the list does not change. */
static const struct frozen_threads *volatile held;
static timer_t timer;

/* One shot at a time, since a pass over many threads may take longer than the interval. */
static void arm_timer(void)
{
	timer_settime(timer, 0, &(struct itimerspec){ .it_value.tv_nsec = INTERVAL }, NULL);
}

void reaper_reap(pid_t pid, pid_t tid)
{
	/* A wait also takes a stop, whose signal would then be lost if we died. */
	siginfo_t end = { 0 };
	if (tid != pid && !waitid(P_PID, tid, &end, WEXITED | WNOHANG | WNOWAIT | __WALL) &&
	    end.si_pid && end.si_code != CLD_TRAPPED)
		waitid(P_PID, tid, &end, WEXITED | WNOHANG | __WALL);
}

static void reap_held(int number)
{
	int cause = errno;
	for (size_t i = 0; held && i < held->all->len; i++)
		reaper_reap(held->pid, frozen_thread_at(held, i)->tid);
	arm_timer();
	errno = cause;
}

void reaper_init(struct reaper *reaper)
{
	sigaction(REAPER_SIGNAL,
		  &(struct sigaction){ .sa_handler = reap_held, .sa_flags = SA_RESTART },
		  &reaper->old_action);
	sigset_t one;
	sigemptyset(&one);
	sigaddset(&one, REAPER_SIGNAL);
	pthread_sigmask(SIG_UNBLOCK, &one, &reaper->old_mask);
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID,
				  .sigev_signo = REAPER_SIGNAL,
				  ._sigev_un._tid = gettid() };
	reaper->has_timer = !timer_create(CLOCK_MONOTONIC, &event, &timer);
	if (reaper->has_timer)
		arm_timer();
}

void reaper_deinit(struct reaper *reaper)
{
	if (reaper->has_timer)
		timer_delete(timer);
	pthread_sigmask(SIG_SETMASK, &reaper->old_mask, NULL);
	sigaction(REAPER_SIGNAL, &reaper->old_action, NULL);
}

bool reaper_seize(const struct frozen_threads *threads, pid_t tid)
{
	held = threads;
	bool is_seized = !ptrace(PTRACE_SEIZE, tid, 0, PTRACE_O_TRACESYSGOOD);
	held = NULL;
	return is_seized;
}
