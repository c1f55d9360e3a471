/* Programs that the timer's signal must not disturb, and that must not disturb it. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/time.h>

#include "heap.h"

static volatile sig_atomic_t received;

static void count_signal(int number)
{
	received++;
}

static FRAME void *work(void *unused)
{
	spin(200);
	return NULL;
}

static FRAME void blocks_everything(void)
{
	sigset_t all, blocked;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, NULL);
	in_threads(1, work);
	pthread_sigmask(SIG_SETMASK, NULL, &blocked);
	for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
		CHECK(sigismember(&blocked, number));
	CHECK(sigismember(&blocked, SIGPROF) && sigismember(&blocked, SIGURG));
}

static FRAME void handles_everything(void)
{
	for (int number = 1; number <= SIGRTMAX; number++)
		signal(number, count_signal);
	work(NULL);
	CHECK(!received);
	int sent = 0;
	for (int number = 1; number <= SIGRTMAX; number++) {
		if (signal(number, count_signal) == count_signal)
			sent += !raise(number);
	}
	CHECK(sent > 55 && received == sent);
}

static FRAME void resets_everything(void)
{
	for (int number = 1; number <= SIGRTMAX; number++)
		signal(number, SIG_DFL);
	work(NULL);
}

static FRAME void profiles_itself(void)
{
	signal(SIGPROF, count_signal);
	setitimer(ITIMER_PROF, &(struct itimerval){ { 0, 20000 }, { 0, 20000 } }, NULL);
	work(NULL);
	CHECK(received >= 2 && received <= 15);
}

/* On a busy machine, bursts shorter than the kernel's tick can all fall between two. */
static FRAME void sleeps_between(void)
{
	TIMES(20)
	{
		errno = EDOM;
		spin(10);
		CHECK(errno == EDOM && !usleep(100) && !poll(NULL, 0, 1));
	}
}

MODES(MODE(blocks_everything), MODE(handles_everything), MODE(resets_everything),
      MODE(profiles_itself), MODE(sleeps_between))
