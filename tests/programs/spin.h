/* Spending a known amount of CPU time in a known place, however loaded the machine is. */
#pragma once

#include <time.h>

#ifdef SPIN_MEETS_TICK
#include "tick.h"
#endif

/* Keeps a function a frame of its own, under its own name. */
#ifdef __clang__
#define FRAME __attribute__((noinline, disable_tail_calls))
#else
#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif

/* How long the programs that have one piece of work spend on it. */
#ifndef WORK_MS
#define WORK_MS 100
#endif

#define INLINED inline __attribute__((always_inline))

static inline double cpu_milliseconds(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

/* Repeats a statement, looking at the clock seldom enough that the statement gets the samples. */
#define REPEAT_FOR(milliseconds, batch, statement)                \
	do {                                                      \
		double end = cpu_milliseconds() + (milliseconds); \
		while (cpu_milliseconds() < end)                  \
			for (int i = 0; i < (batch); i++)         \
				statement;                        \
	} while (0)

static FRAME __attribute__((unused)) void spin(int milliseconds)
{
#ifdef SPIN_ALLOCATES /* a byte for each nanosecond, so that one test serves tally heap too */
	void *volatile block = __builtin_malloc(milliseconds * 1000000L);
	__builtin_free(block);
#elif defined(SPIN_ON_NOPS) /* An emulator that counts time in instructions gets these for free. \
			     */
	REPEAT_FOR(milliseconds, 4000, __asm__ volatile(".rept 98; nop; .endr"));
#else
	REPEAT_FOR(milliseconds, 200000, __asm__ volatile(""));
#endif
#ifdef SPIN_MEETS_TICK /* a condition */
	if (SPIN_MEETS_TICK)
		meet_tick();
#endif
}
