/*
 * Two builds of this differ by a known amount of work, in the place that the first argument names.
 * A step is two instructions. -DEXTRA=N adds N steps, N bytes, or N / 100000 ms.
 */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "modes.h"

#define STEPS 5000000
#define STEPS_PER_MS 100000

#ifndef EXTRA
#define EXTRA 0
#endif

static volatile long extra = EXTRA;

static FRAME void steady(void)
{
	__asm__ volatile("mov %0, %%eax; 1: dec %%eax; jnz 1b" : : "i"(STEPS) : "eax");
}

static FRAME void *changed(void *unused)
{
	__asm__ volatile("mov %0, %%rax; 1: dec %%rax; jnz 1b" : : "r"(STEPS + extra) : "rax");
	return NULL;
}

static FRAME void plain(void)
{
	steady();
	changed(NULL);
}

static FRAME void thread(void)
{
	pthread_t worker;
	pthread_create(&worker, NULL, changed, NULL);
	steady();
	pthread_join(worker, NULL);
}

static FRAME void child(void)
{
	if (!fork()) {
		changed(NULL);
		_exit(0);
	}
	steady();
	wait(NULL);
}

/* The child works only once its parent has gone. */
static FRAME void orphan(void)
{
	int ends[2];
	if (pipe(ends) || fork())
		return;
	close(ends[1]);
	if (!read(ends[0], &(char){ 0 }, 1))
		usleep(300000);
	plain();
}

static FRAME void allocate(void)
{
	static void *volatile block;
	block = malloc(STEPS + extra);
	free(block);
	block = malloc(extra + 1);
	block = NULL;
}

static FRAME void timed(void)
{
	spin(10 + (int)(extra / STEPS_PER_MS));
}

static FRAME void timed_child(void)
{
	if (!fork())
		timed();
	wait(NULL);
}

static FRAME void crash(void)
{
	fputs("last words\n", stderr);
	abort();
}

/* The kernel charges nobody for a child whose parent does not want its status. */
static FRAME void disowned_child(void)
{
	signal(SIGCHLD, SIG_IGN);
	timed_child();
}

static FRAME void fills_cache(void)
{
	if (!mkdir("cache", 0777))
		plain();
	plain();
}

/* Each run takes the next letter of the file "script": + does more work, and & leaves a child. */
static FRAME void scripted(void)
{
	char letters[64], letter = '.';
	int turns = open("turns", O_WRONLY | O_CREAT | O_APPEND, 0666);
	ssize_t count = read(open("script", O_RDONLY), letters, sizeof(letters));
	if (count > 0 && write(turns, ".", 1) == 1)
		letter = letters[(lseek(turns, 0, SEEK_CUR) - 1) % count];
	if (letter == '+')
		steady();
	if (letter == '&' && !fork())
		_exit(flock(open("script", O_RDONLY), LOCK_SH));
	plain();
}

static FRAME void lucky(void)
{
	unsigned short luck;
	if (getrandom(&luck, sizeof(luck), 0) == sizeof(luck))
		extra += luck * 8;
	plain();
}

MODES(MODE(plain), MODE(thread), MODE(child), MODE(orphan), MODE(allocate), MODE(timed),
      MODE(timed_child), MODE(crash), MODE(disowned_child), MODE(fills_cache), MODE(scripted),
      MODE(lucky))
