/*
 * Usage: short_workers threads|processes COUNT. Each works for a part of a millisecond. Prints
 * the nanoseconds of CPU time that all of them spent in work().
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

static atomic_long *spent;

static FRAME void work(long turns)
{
	for (long i = 0; i < turns; i++)
		__asm__ volatile("");
}

static void *measure(void *number)
{
	/* Workers of one length could keep step with the sampling. */
	long turns = 400000 + (long)number * 7919 % 600000;
	double start = cpu_milliseconds();
	work(turns);
	*spent += (long)((cpu_milliseconds() - start) * 1e6);
	return NULL;
}

int main(int argc, char **argv)
{
	spent = mmap(NULL, sizeof(*spent), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		     0);
	for (long number = 0; number < atoi(argv[2]); number++) {
		pthread_t thread;
		if (!strcmp(argv[1], "threads")) {
			pthread_create(&thread, NULL, measure, (void *)number);
			pthread_join(thread, NULL);
		} else if (fork()) {
			wait(NULL);
		} else {
			measure((void *)number);
			_exit(0);
		}
	}
	printf("%ld\n", *spent);
	return 0;
}
