/*
 * Shares each blocked wait among those who caused it.
 *
 * Mostly that is whoever woke the thread. A lock, though, is passed from waiter to waiter, and the
 * last of them held it only briefly. So each wake-up on a lock answers for the time since the one
 * before, in every wait that was under way: the long holder is charged for the whole queue.
 */
#pragma once

#include "record/captured_sample.h"
#include "recording/recording.h"

struct waker {
	uint32_t thread; /* a row */
	uint32_t stack;
};

struct wakers;
struct wakers *wakers_new(struct recording *recording);
void wakers_free(struct wakers *wakers);

/* Wake-ups must come in the order of their times. */
void wakers_note(struct wakers *wakers, const struct captured_sample *wake, struct waker waker);

/* For the sample of a wait that is over, whose labels are `labels`. */
void wakers_charge(struct wakers *wakers, const struct captured_sample *wait, uint32_t labels);
