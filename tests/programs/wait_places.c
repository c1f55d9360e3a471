/* Waits whose stacks are hard to find from outside, and short ones that time themselves. */
#include <alloca.h>
#include <dlfcn.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "heap.h"

#define WAIT 40 /* milliseconds */
#define NO_TAIL_CALL() __asm__ volatile("")

static long now(void)
{
	struct timespec time;
	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

/* Neither this nor syscall() saves the frame pointer. A signal's handler would end the wait. */
static INLINED void nap(long microseconds)
{
	struct timespec time = { microseconds / 1000000, microseconds % 1000000 * 1000 };
	CHECK(!syscall(SYS_nanosleep, &time, NULL));
}

static FRAME void computes(long microseconds)
{
	for (long end = now() + microseconds * 1000; now() < end;)
		TIMES(100) __asm__ volatile("");
}

#define TIMED(name)                               \
	static long name##_time;                  \
	static FRAME void name(long microseconds) \
	{                                         \
		long start = now();               \
		nap(microseconds);                \
		name##_time += now() - start;     \
	}

TIMED(shortest)
TIMED(shorter)
TIMED(longer)
TIMED(next)

static void print_times(long start)
{
	printf("shortest %ld\nshorter %ld\nlonger %ld\nnext %ld\nmain %ld\n", shortest_time,
	       shorter_time, longer_time, next_time, now() - start);
}

/* Each round takes about two of the recorder's periods, and each wait less than one. */
static FRAME void periodic(void)
{
	prctl(PR_SET_TIMERSLACK, 1);
	long start = now();
	TIMES(800)
	{
		TIMES(2) shortest(200);
		computes(200);
		shorter(500);
		longer(900);
	}
	print_times(start);
}

static FRAME void straight(void)
{
	long start = now();
	shorter(60000);
	longer(300000);
	next(120000);
	print_times(start);
}

static FRAME void fixed_frame(void)
{
	char array[300];
	used(array);
	nap(WAIT * 1000);
}

static FRAME void litters(int depth, void (*then)(size_t), size_t size)
{
	char array[100];
	used(array);
	if (depth)
		litters(depth - 1, then, size);
	else
		then(size);
	NO_TAIL_CALL();
}

static FRAME void grows_frame(size_t size)
{
	char text[8];
	snprintf(text, sizeof(text), "%zu", size);
	used(alloca(size));
	if (size > 16)
		nap(WAIT * 1000);
}

static FRAME void aligns_frame(size_t size)
{
	_Alignas(128) char aligned[128];
	char array[size];
	used(aligned);
	used(array);
	nap(WAIT * 1000);
}

static FRAME void recurses(size_t depth)
{
	used(alloca(depth * 64 + 64));
	if (depth)
		recurses(depth - 1);
	else
		nap(WAIT * 1000);
	NO_TAIL_CALL();
}

static FRAME void *starts_with_array(void *size)
{
	char array[(size_t)size + 5000];
	used(array);
	nap(WAIT * 1000);
	return NULL;
}

static FRAME void handles(int signal)
{
	nap(WAIT * 1000);
}

static FRAME void spawns(void)
{
	if (!vfork()) {
		nap(WAIT * 1000);
		_exit(0);
	}
	wait(NULL);
	NO_TAIL_CALL();
}

static FRAME void awaits_any_signal(void)
{
	sigset_t all;
	sigfillset(&all);
	CHECK(sigtimedwait(&all, NULL, &(struct timespec){ 0, WAIT * 1000000 }) < 0);
}

static FRAME void frames(void)
{
	awaits_any_signal();
	fixed_frame();
	/* The large frame then covers a whole chain of stale ones that leads to the same function.
	 */
	litters(5, grows_frame, 16);
	grows_frame(20000);
	aligns_frame(3000);
	recurses(2);
	in_threads(1, starts_with_array);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handles }, NULL);
	raise(SIGUSR1);
	spawns();
	NO_TAIL_CALL();
}

static FRAME void *idles(void *unused)
{
	struct epoll_event event;
	static int events;
	events = events ?: epoll_create1(0);
	CHECK(epoll_wait(events, &event, 1, -1) >= 0);
	return NULL;
}

static FRAME void crowd(void)
{
	pthread_t thread;
	TIMES(1000) CHECK(!pthread_create(&thread, NULL, idles, NULL));
	puts("ready");
	fflush(stdout);
	while (poll(&(struct pollfd){ STDIN_FILENO, POLLIN }, 1, 0) == 0)
		shorter(2000);
}

static FRAME void undumpable(void)
{
	prctl(PR_SET_DUMPABLE, 0);
	straight();
}

/* The second library takes the place of the first. */
static FRAME void plugins(void)
{
	TIMES(2)
	{
		void *library = dlopen(getenv(repeat ? "SECOND" : "FIRST"), RTLD_NOW);
		CHECK(library);
		((void (*)(int))dlsym(library, repeat ? "second" : "first"))(WAIT * 1000);
		dlclose(library);
	}
}

#ifdef PLUGIN
void PLUGIN(int microseconds)
{
	nap(microseconds);
}
#else
MODES(MODE(periodic), MODE(straight), MODE(frames), MODE(crowd), MODE(undumpable), MODE(plugins))
#endif
