/*
 * Two builds of this differ by a known amount of work, in the place that the first argument names.
 * A step is two instructions. -DEXTRA=N adds N steps, N bytes, or N / 100000 ms.
 */
#include <pthread.h>
#include <stdlib.h>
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

MODES(MODE(plain), MODE(thread), MODE(child), MODE(orphan), MODE(allocate), MODE(timed),
      MODE(timed_child), MODE(crash))
