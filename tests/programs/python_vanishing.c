/*
 * Puts a page that comes and goes at the end of Python's list of threads, as the states of ending
 * threads and interpreters do more rarely. A thread without a state is looked for in all of it.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/mman.h>

#include "spin.h"

#define PAGE 4096

struct thread_state {
	struct thread_state *previous;
	struct thread_state *next;
};

static atomic_bool is_done;

static void *stranger(void *unused)
{
	spin(500);
	is_done = true;
	return NULL;
}

void run_beside_vanishing_state(struct thread_state *last)
{
	last->next = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	last->next->next = last->next; /* which makes a search linger there */
	pthread_t thread;
	pthread_create(&thread, NULL, stranger, NULL);
	while (!is_done) {
		mprotect(last->next, PAGE, PROT_NONE);
		mprotect(last->next, PAGE, PROT_READ);
	}
	pthread_join(thread, NULL);
	last->next = NULL;
}
