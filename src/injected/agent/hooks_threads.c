/* Gives each new thread its timer. */
#include <sched.h>

#include "injected/agent/thread.h"

#define START_SLOTS 256

struct start {
	void *(*function)(void *); /* NULL while the slot is free */
	void *argument;
};

/* Not on the heap, where they would make a thread that allocates nothing set up an arena. */
static struct start starts[START_SLOTS];

static struct start *claim_start(void *(*function)(void *), void *argument)
{
	thread_introduce();
	if (!(process.settings.features & AGENT_TIMER))
		return NULL;
	process.shared->thread_starts =
		(struct link_range){ .start = (uint64_t)starts,
				     .end = (uint64_t)(starts + START_SLOTS) };
	for (size_t i = 0;; i = (i + 1) % START_SLOTS) {
		void *(*expected)(void *) = NULL;
		if (__atomic_compare_exchange_n(&starts[i].function, &expected, function, false,
						__ATOMIC_ACQUIRE, __ATOMIC_RELAXED)) {
			starts[i].argument = argument;
			return &starts[i];
		}
		if (i == START_SLOTS - 1)
			sched_yield();
	}
}

static void release_start(struct start *start)
{
	start->argument = NULL;
	__atomic_store_n(&start->function, NULL, __ATOMIC_RELEASE);
}

static void *run_thread(void *slot)
{
	struct start start = *(struct start *)slot;
	release_start(slot);
	thread_introduce();
	return start.function(start.argument);
}

EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
			  void *(*function)(void *), void *argument)
{
	struct start *start = claim_start(function, argument);
	if (!start)
		return NEXT(pthread_create)(thread, attributes, function, argument);
	int failure = next.pthread_create(thread, attributes, run_thread, start);
	if (failure)
		release_start(start);
	return failure;
}

/* The two kinds of function differ only in how much of the result's register they set. */
EXPORT int thrd_create(thrd_t *thread, thrd_start_t function, void *argument)
{
	struct start *start = claim_start((void *)function, argument);
	if (!start)
		return NEXT(thrd_create)(thread, function, argument);
	int result = next.thrd_create(thread, (void *)run_thread, start);
	if (result != thrd_success)
		release_start(start);
	return result;
}
