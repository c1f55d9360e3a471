/*
 * server [REQUESTS]: two workers each answer that many made-up requests. It has three faults for
 * the manual to find: a lock that is held for too long, a leak, and false sharing.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "tally.h"

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static _Alignas(64) volatile unsigned table[4096];
static volatile struct __attribute__((aligned(64))) counters {
	long left, right;
} counters;
static char *_Atomic last_reply;
static atomic_bool is_done;
static int requests = 500;

static __attribute__((noinline)) void rebuild_table(void)
{
	pthread_mutex_lock(&table_lock);
	for (unsigned step = 0; step < 20000000; step++)
		table[step % 4096] = step;
	pthread_mutex_unlock(&table_lock);
	usleep(150000);
}

static void *maintain(void *unused)
{
	while (!is_done)
		rebuild_table();
	return unused;
}

static __attribute__((noinline)) void handle_request(volatile long *counter)
{
	pthread_mutex_lock(&table_lock);
	unsigned value = table[0];
	pthread_mutex_unlock(&table_lock);
	for (int step = 0; step < 2000; step++)
		*counter += value;
	last_reply = calloc(1, 4000);
}

static void *work(void *counter)
{
	for (int request = 0; request < requests; request++) {
		usleep(1000);
		tally_span_begin("request");
		handle_request(counter);
		tally_span_end();
	}
	return NULL;
}

int main(int argc, char **argv)
{
	if (argc > 1)
		requests = atoi(argv[1]);
	pthread_t left, right, keeper;
	pthread_create(&left, NULL, work, (void *)&counters.left);
	pthread_create(&right, NULL, work, (void *)&counters.right);
	pthread_create(&keeper, NULL, maintain, NULL);
	pthread_join(left, NULL);
	pthread_join(right, NULL);
	is_done = 1;
	return pthread_join(keeper, NULL);
}
