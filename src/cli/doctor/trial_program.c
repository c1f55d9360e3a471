/*
 * The program that `tally doctor` records. It is built alone and without optimisation, and the
 * checks look for its functions by name. Tally itself would not do, since it may be stripped or
 * have file capabilities.
 *
 * It closes its output once it runs, and begins when its input ends, so that a recorder can attach
 * in between. Its argument is the CPU time to use, in milliseconds.
 */
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define BLOCK_COUNT 16
#define BLOCK_SIZE 100
/* About as long as the system call after it, so that the kernel gets half of the time. */
#define IDLE_ROUNDS 200

static sem_t is_done;
static void *volatile last_block;

static void trial_leak(void)
{
	for (int i = 0; i < BLOCK_COUNT; i++)
		last_block = malloc(BLOCK_SIZE);
}

static void *trial_work(void *milliseconds)
{
	struct timespec used = { 0 };
	while (used.tv_sec * 1000 + used.tv_nsec / 1000000 < *(long *)milliseconds) {
		for (volatile int i = 0; i < IDLE_ROUNDS; i++)
			continue;
		if (clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used))
			break;
	}
	sem_post(&is_done);
	return NULL;
}

static void trial_wait(void)
{
	while (sem_wait(&is_done))
		continue;
}

int main(int argc, char **argv)
{
	long milliseconds = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
	close(STDOUT_FILENO);
	for (char byte; read(STDIN_FILENO, &byte, 1) > 0;)
		continue;
	pthread_t worker;
	if (sem_init(&is_done, 0, 0) || pthread_create(&worker, NULL, trial_work, &milliseconds))
		return EXIT_FAILURE;
	trial_wait();
	trial_leak();
	return pthread_join(worker, NULL) ? EXIT_FAILURE : EXIT_SUCCESS;
}
