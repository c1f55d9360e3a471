/* Gives each new thread its timer, and keeps the program from blocking or taking the timer's
 * signal. */
#include <sched.h>

#include "injected/agent/timer.h"

#define START_SLOTS 256

struct start {
	void *(*function)(void *); /* NULL while the slot is free */
	void *argument;
	bool blocks_tick_signal;
};

/* Not on the heap, where they would make a thread that allocates nothing set up an arena. */
static struct start starts[START_SLOTS];

static struct start *claim_start(void *(*function)(void *), void *argument)
{
	thread_introduce();
	if (!(process.settings.features & AGENT_TIMER))
		return NULL;
	for (size_t i = 0;; i = (i + 1) % START_SLOTS) {
		void *(*expected)(void *) = NULL;
		if (__atomic_compare_exchange_n(&starts[i].function, &expected, function, false,
						__ATOMIC_ACQUIRE, __ATOMIC_RELAXED)) {
			starts[i].argument = argument;
			starts[i].blocks_tick_signal = local.blocks_tick_signal;
			return &starts[i];
		}
		if (i == START_SLOTS - 1)
			sched_yield();
	}
}

static void release_start(struct start *start)
{
	__atomic_store_n(&start->function, NULL, __ATOMIC_RELEASE);
}

static void *run_thread(void *slot)
{
	struct start start = *(struct start *)slot;
	release_start(slot);
	local.blocks_tick_signal = start.blocks_tick_signal;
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

EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
	struct sigaction *believed = number == TIMER_SIGNAL ? timer_programs_action() : NULL;
	if (!believed)
		return NEXT(sigaction)(number, action, old);
	struct sigaction before = *believed;
	if (action && process_is_own())
		*believed = *action;
	if (old)
		*old = before;
	return 0;
}

EXPORT sighandler_t signal(int number, sighandler_t handler)
{
	if (number != TIMER_SIGNAL || !timer_programs_action())
		return NEXT(signal)(number, handler);
	struct sigaction action = { .sa_handler = handler, .sa_flags = SA_RESTART };
	sigaction(number, &action, &action);
	return action.sa_handler;
}

static int change_mask(int (*change)(int, const sigset_t *, sigset_t *), int how,
		       const sigset_t *signals, sigset_t *old)
{
	if (!timer_programs_action())
		return change(how, signals, old);
	sigset_t others;
	bool names_ours = signals && sigismember(signals, TIMER_SIGNAL);
	if (signals) {
		others = *signals;
		if (how != SIG_UNBLOCK)
			sigdelset(&others, TIMER_SIGNAL);
	}
	int failure = change(how, signals ? &others : NULL, old);
	if (failure)
		return failure;
	if (old && local.blocks_tick_signal)
		sigaddset(old, TIMER_SIGNAL);
	if (signals && (names_ours || how == SIG_SETMASK))
		local.blocks_tick_signal = names_ours && how != SIG_UNBLOCK;
	return 0;
}

EXPORT int sigprocmask(int how, const sigset_t *signals, sigset_t *old)
{
	return change_mask(NEXT(sigprocmask), how, signals, old);
}

EXPORT int pthread_sigmask(int how, const sigset_t *signals, sigset_t *old)
{
	return change_mask(NEXT(pthread_sigmask), how, signals, old);
}
