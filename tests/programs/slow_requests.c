/*
 * slow_requests CAUSE: serves requests that are far shorter than a sampling period, but for one in
 * 200. That one computes, sleeps, or waits for a lock that another thread holds.
 */
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <string.h>
#include <tally.h>
#include <unistd.h>

#include "spin.h"

#define REQUESTS 1000
#define SLOW_MS 40

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t is_due, is_held;

static FRAME void parse(void)
{
	REPEAT_FOR(0.1, 20000, __asm__ volatile(""));
}

static FRAME void rebuild(void)
{
	spin(SLOW_MS);
}

static FRAME void flush(void)
{
	usleep(SLOW_MS * 1000);
}

static FRAME void update(void)
{
	pthread_mutex_lock(&lock);
	pthread_mutex_unlock(&lock);
}

static FRAME void compact(void)
{
	pthread_mutex_lock(&lock);
	sem_post(&is_held);
	usleep(SLOW_MS * 1000);
	pthread_mutex_unlock(&lock);
}

static void *maintain(void *unused)
{
	while (sem_wait(&is_due) == 0)
		compact();
	return NULL;
}

static FRAME void handle(void (*slow_path)(void))
{
	tally_span_begin("request");
	parse();
	if (slow_path)
		slow_path();
	tally_span_end();
}

static FRAME void idle(void)
{
	usleep(50);
}

int main(int argc, char **argv)
{
	void (*slow_path)(void) = !strcmp(argv[1], "lock")    ? update
				  : !strcmp(argv[1], "sleep") ? flush
							      : rebuild;
	sem_init(&is_due, 0, 0);
	sem_init(&is_held, 0, 0);
	pthread_t maintainer;
	pthread_create(&maintainer, NULL, maintain, NULL);
	for (int number = 0; number < REQUESTS; number++) {
		bool is_slow = number % 200 == 100;
		if (is_slow && slow_path == update) {
			sem_post(&is_due);
			sem_wait(&is_held);
		}
		handle(is_slow ? slow_path : NULL);
		idle();
	}
}
