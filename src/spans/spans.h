/*
 * Records the spans and marks of tally.h, and the calls of --span. This runs beside the engine and
 * needs only its list of processes, so it serves every capture alike.
 */
#pragma once

#include "recording/engine.h"
#include "recording/recording.h"

struct spans_options {
	char **command; /* NULL if the targets run already */
	pid_t child;	/* that will run it */
	bool is_machine;
	char **functions; /* of --span; may be NULL */
};

struct spans;

/* Comes before the engine, so that it hears of every mapping. */
struct spans *spans_new(struct recording *recording, struct spans_options options, GError **error);

/* May come after the recording is freed. */
void spans_free(struct spans *spans);

/* Once the engine is there, and before the command runs. */
bool spans_prepare(struct spans *spans, const struct engine *engine, GError **error);

/* At time 0. Returns NAME=VALUE for the command's environment, or NULL. */
const char *spans_begin(struct spans *spans);

/* After each drain of the engine. */
void spans_drain(struct spans *spans);

/* Whether the next drain should come within a millisecond. */
bool spans_are_in_hurry(const struct spans *spans);

/* Once the engine has stopped. */
void spans_conclude(struct spans *spans);
