/*
 * A query's samples, thread by thread and in order of time, for the viewers that have a time axis.
 * Where that order means nothing or is too long for a browser, each stack comes once instead.
 */
#pragma once

#include <jansson.h>

#include "query/query.h"

#define TIMELINE_MAX_SAMPLES 1000000

struct timeline_sample {
	uint32_t thread;
	uint32_t stack; /* never 0 */
	int64_t time;
	int64_t value; /* above 0 */
};

struct timeline_track {
	uint32_t thread;
	const struct timeline_sample *samples;
	size_t count;
	int64_t total;
};

struct timeline {
	GArray *samples;
	GArray *tracks; /* the costliest first */
	bool timed;
};

/* May add a stack to the profile. `format` is for messages. */
struct timeline *timeline_new(const struct query *query, const char *format, GError **error);
void timeline_free(struct timeline *timeline);
AUTO_DEFINE(timeline)

/* The thread's name, or else its process's, or "thread". */
const char *timeline_thread_name(const struct profile *profile, uint32_t thread);

/* Both viewers read JSON, whose strings must be UTF-8. */
json_t *timeline_json_text(const char *text);

/* Writes `before` and `value`, which it takes over, so that a document need not be in memory whole.
 */
void timeline_write_json(FILE *out, const char *before, json_t *value);
