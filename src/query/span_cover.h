/*
 * How often each moment of each thread counts, given some spans: not at all outside them. Times are
 * nanoseconds since the start of the thread's run.
 *
 * A track is a tid in a run. That is all that a waker knows of its waiter, and it outlasts exec.
 */
#pragma once

#include "profile/profile.h"

enum span_counting {
	SPANS_COUNT_ONCE,
	SPANS_COUNT_SCALED, /* once too, however they nest, but for each call that they stand for */
	SPANS_COUNT_EACH,   /* the sum of their weights, for means over calls */
};

/* `ids` holds rows of the profile's spans, as uint32_t. */
struct span_cover *span_cover_new(const struct profile *profile, const GArray *ids,
				  enum span_counting counting);
void span_cover_free(struct span_cover *cover);
AUTO_DEFINE(span_cover)

/* Both give 0, the empty track, for a thread without spans. */
uint32_t span_cover_track(const struct span_cover *cover, uint32_t thread);
uint32_t span_cover_find_track(const struct span_cover *cover, uint32_t run, uint32_t tid);

int64_t span_cover_count_at(const struct span_cover *cover, uint32_t track, int64_t time);

/* The time from `start` to `end`, with each moment as often as it counts. */
int64_t span_cover_time(const struct span_cover *cover, uint32_t track, int64_t start, int64_t end);

/* `time`, or else the end of the last span before it if it lies in none. */
int64_t span_cover_last_moment(const struct span_cover *cover, uint32_t track, int64_t time);

/* Whether the recording or the thread ended at `time`, in the midst of a span. */
bool span_cover_is_open_at(const struct span_cover *cover, uint32_t track, int64_t time);

/* The start of a sample's microsecond. */
static inline int64_t span_cover_ns(int64_t time)
{
	return CLAMP(time, -SPAN_MAX_NS / 250, SPAN_MAX_NS / 250) * 1000;
}

/* A sample was taken at some point of its microsecond. */
static inline int64_t span_cover_sample_ns(int64_t time)
{
	return span_cover_ns(time) + 500;
}
