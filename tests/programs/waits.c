/* Waits and events of known size, in known places. */
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "heap.h"

#define THIRD 400 /* milliseconds */
#define PAGES 3000L

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int there[2], back[2];

static double wall_milliseconds(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static FRAME void computes(int milliseconds)
{
	for (double end = wall_milliseconds() + milliseconds; wall_milliseconds() < end;)
		TIMES(10000) __asm__ volatile("");
}

static FRAME void sleeps(int milliseconds)
{
	usleep(milliseconds * 1000);
}

static FRAME void waits_for_lock(void)
{
	pthread_mutex_lock(&lock);
}

static FRAME void *holds_lock(void *unused)
{
	pthread_mutex_lock(&lock);
	CHECK(write(there[1], "", 1) == 1);
	usleep(THIRD * 1000);
	pthread_mutex_unlock(&lock);
	return NULL;
}

static FRAME void thirds(void)
{
	computes(THIRD);
	sleeps(THIRD);
	pthread_t holder;
	char byte;
	CHECK(!pipe(there) && !pthread_create(&holder, NULL, holds_lock, NULL) &&
	      read(there[0], &byte, 1) == 1);
	waits_for_lock();
	pthread_join(holder, NULL);
}

static FRAME void chats(long number)
{
	char byte = 0;
	TIMES(20000)
	{
		CHECK(number || write(there[1], &byte, 1) == 1);
		CHECK(read(number ? there[0] : back[0], &byte, 1) == 1);
		CHECK(!number || write(back[1], &byte, 1) == 1);
	}
}

static FRAME void *chat_and_sleep(void *number)
{
	double start = wall_milliseconds();
	chats((long)number);
	sleeps(number ? 0 : 100);
	chats((long)number);
	printf("%f\n", wall_milliseconds() - start);
	return NULL;
}

static FRAME void frequent(void)
{
	CHECK(!pipe(there) && !pipe(back));
	in_threads(2, chat_and_sleep);
}

static FRAME void *competes(void *unused)
{
	spin(200);
	return NULL;
}

static FRAME void crowded(void)
{
	cpu_set_t one = { 0 };
	CPU_SET(sched_getcpu(), &one);
	CHECK(!sched_setaffinity(0, sizeof(one), &one));
	in_threads(3, competes);
}

static FRAME void *never_wakes(void *unused)
{
	puts("ready");
	fflush(stdout);
	pause();
	return NULL;
}

static FRAME void idle(void)
{
	in_threads(1, never_wakes);
}

static FRAME void touches(long pages)
{
	char *memory = mmap(NULL, pages * 4096, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	madvise(memory, pages * 4096, MADV_NOHUGEPAGE);
	TIMES(pages) memory[repeat * 4096] = 1;
}

static FRAME void asks(long times)
{
	TIMES(times) syscall(SYS_getppid);
}

static FRAME void *worker(void *unused)
{
	pthread_setname_np(pthread_self(), "worker");
	sleeps(50);
	touches(2 * PAGES);
	asks(20);
	TIMES(30) sleeps(1);
	return NULL;
}

static FRAME void events(void)
{
	sleeps(20);
	touches(PAGES);
	asks(10);
	in_threads(1, worker);
	if (!fork()) {
		asks(10);
		_exit(0);
	}
	wait(NULL);
	spin(100);
}

static FRAME void flood(void)
{
	asks(1000000);
}

MODES(MODE(thirds), MODE(frequent), MODE(crowded), MODE(idle), MODE(events), MODE(flood))
