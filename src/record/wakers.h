/*
 * Shares each blocked wait among those who caused it.
 *
 * Mostly that is whoever woke the thread. But a waker may only have passed on what it waited for:
 *
 * - A lock goes from waiter to waiter, and the last held it only briefly. So each wake-up on a lock
 *   answers for the time since the one before, in every wait that was under way.
 * - In a pipeline, and in a lock that gives each waiter a futex of its own, the waker was itself
 *   blocked in the same way. That stretch goes to the thread that caused the waker's wait. If this
 *   was too short to be sampled, the waker's last sampled one stands in for it.
 */
#pragma once

#include "record/captured_sample.h"
#include "recording/recording.h"

struct waker {
	uint32_t thread; /* a row */
	uint32_t stack;
	bool is_at_work; /* a stack of the program: no timer, device, outsider or thread's end */
};

struct wakers;
struct wakers *wakers_new(struct recording *recording);
void wakers_free(struct wakers *wakers);

/* Wake-ups must come in the order of their times. */
void wakers_note(struct wakers *wakers, const struct captured_sample *wake, struct waker waker);

/* For a wait that is over, and the sample that was made of it. */
void wakers_charge(struct wakers *wakers, const struct captured_sample *wait,
		   const struct sample *sample);
