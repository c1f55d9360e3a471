/*
 * Keeps sampling to a small share of a thread's time, however deep its stack is.
 *
 * Once a thread has overspent, its coming time is made a window long enough to pay the debt. Only
 * the tick at one point of the window is unwound, and it stands for the whole window. The length is
 * fixed and the point is drawn before the window begins, so every moment has the same expected
 * weight, whatever its stack costs. Ticks with shallow stacks are cheap, and stay outside: they are
 * all unwound, and do not use up the window.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "injected/agent/layout.h"

struct tick_budget {
	int64_t debt;	    /* in nanoseconds of our own time; negative if there is some to spare */
	size_t cheap_depth; /* how many frames any tick can afford, going by the last costly one */
	struct {
		int64_t length; /* in periods, like the next two; 0 if there is no window */
		int64_t used;
		int64_t chosen;
		size_t shallow_depth;
	} window;
};

struct tick_bill {
	int64_t periods; /* of the program's time */
	int64_t period;
	size_t depth; /* more than the limit if the walk gave up */
	int64_t cost;
};

void tick_budget_start(struct tick_budget *budget);

/* The number of frames past which the walk of this tick is to give up. */
size_t tick_budget_depth_limit(const struct tick_budget *budget, int64_t periods);

/* Returns the tick's enum agent_tick_flags. `random` lies between 0 and 1. */
uint32_t tick_budget_pay(struct tick_budget *budget, struct tick_bill bill, double random);
