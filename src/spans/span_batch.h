/* Gathers the spans of all sources for a moment, and enters as many as the rate allows. */
#pragma once

#include "spans/thread_index.h"

#define SPAN_BURST 200000      /* are kept whole at any rate */
#define SPANS_PER_SECOND 10000 /* and then this many */

struct raw_span {
	const char *name; /* from span_batch_name() */
	int64_t start;	  /* monotonic */
	int64_t duration;
	uint32_t pid; /* 0 if unknown */
	uint32_t tid;
	uint32_t weight;
	uint32_t flags;
};

struct span_batch {
	struct recording *recording;
	struct thread_index threads;
	GArray *waiting;   /* of struct raw_span */
	GHashTable *names; /* a set of the profile's strings */
	GRand *random;
	double allowance;
	int64_t flushed_at;
	bool is_flooded; /* so that sources had better sample too */
};

void span_batch_init(struct span_batch *batch, struct recording *recording);
void span_batch_deinit(struct span_batch *batch);

/* The profile's copy of a name. Their number is limited. */
const char *span_batch_name(struct span_batch *batch, const char *text);

/* One that began before the recording is left out. */
void span_batch_add(struct span_batch *batch, struct raw_span span);

void span_batch_add_mark(struct span_batch *batch, const char *name, uint32_t pid, uint32_t tid,
			 int64_t time);

/* Enters the spans that wait, if that is due or with `is_last`. */
void span_batch_flush(struct span_batch *batch, bool is_last);

/* Says that a program, or with the row 0 the whole command, lacks some spans or marks. */
void span_batch_gap(struct span_batch *batch, uint32_t process, const char *format, ...)
	G_GNUC_PRINTF(3, 4);
