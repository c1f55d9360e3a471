/*
 * Usage: pauses THREADS. A few of the threads allocate all the time, and the others wait. For each
 * line of input it prints the longest time, in seconds, that one of the few was held up since the
 * line before.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define WORKERS 4
#define BLOCKS 100
/* Without a rest they would wait for each other's CPU, which would count as a pause. */
#define REST_MICROSECONDS 200

static struct worker {
	_Atomic int64_t longest;
	atomic_uint turns;
} workers[WORKERS];

static int64_t nanoseconds(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static void *allocate(void *argument)
{
	struct worker *worker = argument;
	for (int64_t before = nanoseconds();; worker->turns++) {
		void *volatile blocks[BLOCKS];
		for (size_t i = 0; i < BLOCKS; i++)
			blocks[i] = malloc(16 + i * 8);
		for (size_t i = 0; i < BLOCKS; i++)
			free(blocks[i]);
		usleep(REST_MICROSECONDS);
		int64_t now = nanoseconds();
		if (now - before > worker->longest)
			worker->longest = now - before;
		before = now;
	}
	return NULL;
}

static void *wait_forever(void *unused)
{
	pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	pthread_cond_t never = PTHREAD_COND_INITIALIZER;
	pthread_mutex_lock(&mutex);
	for (;;)
		pthread_cond_wait(&never, &mutex);
	return unused;
}

static int64_t take_longest(void)
{
	int64_t longest = 0;
	for (struct worker *worker = workers; worker < workers + WORKERS; worker++) {
		/* A pause is only noted once it is over. */
		for (unsigned turns = worker->turns; worker->turns - turns < 2;)
			usleep(REST_MICROSECONDS);
		int64_t own = atomic_exchange(&worker->longest, 0);
		longest = own > longest ? own : longest;
	}
	return longest;
}

int main(int argc, char **argv)
{
	long count = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
	if (count <= WORKERS)
		return EXIT_FAILURE;
	for (long i = 0; i < count - 1; i++) {
		pthread_t thread;
		if (i < WORKERS ? pthread_create(&thread, NULL, allocate, &workers[i])
				: pthread_create(&thread, NULL, wait_forever, NULL))
			return EXIT_FAILURE;
	}
	for (char line[16]; fgets(line, sizeof(line), stdin); fflush(stdout))
		printf("%.6f\ndone\n", (double)take_longest() / 1e9);
	return EXIT_SUCCESS;
}
