/* Uses the spans and marks of tally.h in one of several ways. Valid as C and as C++. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../include/tally.h"
#include "spin.h"

static long long now(void)
{
	struct timespec time;
	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static void repeat(const char *name, int count)
{
	for (int i = 0; i < count; i++) {
		TALLY_SPAN(name);
	}
}

static void *work_in_thread(void *unused)
{
	repeat("threaded", 50);
	tally_span_begin("abandoned");
	return unused;
}

/* Everything happens in the first and last milliseconds. */
static void brief(void)
{
	tally_mark("first");
	tally_span_end();
	char name[16] = "outer";
	tally_span_begin(name);
	strcpy(name, "inner");
	repeat(name, 100);
	pthread_t threads[2];
	for (int i = 0; i < 2; i++)
		pthread_create(&threads[i], NULL, work_in_thread, NULL);
	for (int i = 0; i < 2; i++)
		pthread_join(threads[i], NULL);
	if (!fork()) {
		tally_span_end();
		repeat("forked", 7);
		exit(0);
	}
	wait(NULL);
	tally_span_end();
	tally_span_begin("endless");
	tally_mark("last");
}

static FRAME void early(void)
{
	spin(60);
}

static FRAME void late(void)
{
	spin(60);
}

/* Prints the bounds of the span's duration. */
static void timed(void)
{
	long long outside = now();
	tally_span_begin("early");
	long long inside = now();
	early();
	inside = now() - inside;
	tally_span_end();
	printf("%lld %lld\n", inside, now() - outside);
	tally_mark("middle");
	late();
}

static void descend(int depth)
{
	TALLY_SPAN("level");
	if (depth > 1)
		descend(depth - 1);
}

static volatile sig_atomic_t signal_count;

static void on_signal(int number)
{
	repeat("handler", 1);
	signal_count += number > 0;
}

/* Prints how often the handler and the loop ran. */
static void interrupted(void)
{
	struct sigaction action;
	memset(&action, 0, sizeof(action));
	action.sa_handler = on_signal;
	sigaction(SIGALRM, &action, NULL);
	struct itimerval timer = { { 0, 50 }, { 0, 50 } };
	setitimer(ITIMER_REAL, &timer, NULL);
	int count = 0;
	for (; signal_count < 100; count++)
		repeat("loop", 1);
	signal(SIGALRM, SIG_IGN);
	printf("%d %d\n", signal_count, count);
}

static void flood(void)
{
	for (int i = 0; i < 30; i++) {
		repeat("quick", 100000);
		tally_span_begin("quick");
		usleep(3000);
		tally_span_end();
		repeat("rare", 1);
	}
}

static void filter(unsigned int number, unsigned int if_equal, unsigned int if_not)
{
	struct sock_filter rules[] = { BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
				       BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
				       BPF_STMT(BPF_RET | BPF_K, if_equal),
				       BPF_STMT(BPF_RET | BPF_K, if_not) };
	struct sock_fprog program = { 4, rules };
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program))
		abort();
}

static void confined(void)
{
	filter(SYS_exit_group, SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS);
	tally_mark("confined");
	repeat("confined", 5);
	_exit(0);
}

/* Each line asks for a number of spans. */
static void serve(void)
{
	char line[32];
	repeat("warming", 2000);
	puts("ready");
	while (!fflush(stdout) && fgets(line, sizeof(line), stdin)) {
		tally_mark("request");
		repeat("served", atoi(line));
		puts("done");
	}
	repeat("closing", 3);
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	if (!strcmp(mode, "brief") || !strcmp(mode, "killed"))
		brief();
	if (!strcmp(mode, "killed"))
		raise(SIGKILL);
	if (!strcmp(mode, "timed"))
		timed();
	if (!strcmp(mode, "deep"))
		descend(atoi(argv[2]));
	if (!strcmp(mode, "interrupted"))
		interrupted();
	if (!strcmp(mode, "flood"))
		flood();
	if (!strcmp(mode, "confined"))
		confined();
	if (!strcmp(mode, "serve"))
		serve();
	if (!strcmp(mode, "without-open")) {
		filter(SYS_openat, SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW);
		execl(argv[2], argv[2], "deep", "3", (char *)NULL);
	}
	return 0;
}
