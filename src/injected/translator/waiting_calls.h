/* What a system call can mean for the other threads of a process. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct call_effect {
	bool may_wait; /* for another thread */
	enum {
		WAKES_NONE,
		WAKES_SOME, /* those that wait for the same futex, or without one, for none */
		WAKES_ALL,
	} wakes;
	uint64_t futex;
};

struct call_effect waiting_calls_judge(long number, const long arguments[6]);
