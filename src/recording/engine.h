/* What a recorder's main loop needs from whatever gathers its data. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

#include "os/cleanup.h"
#include "profile/model.h"

/* An entry in an engine's list of what it can record. */
struct engine_metric {
	struct metric metric;
	unsigned needs; /* the engine's features that must be on for it, as bits */
	bool is_exact;	/* not a time, which differs from run to run */
};

struct engine {
	int fd; /* becomes readable when draining should not wait for the timer; may be -1 */
	char **variables; /* NAME=VALUE, for the environment of a launched command; may be NULL */
	char *launcher; /* if not NULL, it runs in the command's place, with its arguments and only
			   `variables` */
	bool may_miss_targets; /* has_targets() does not know of every descendant */
	int drain_interval_ms; /* 0 for the usual one */
	int64_t began_at;      /* if it has been recording since before it was returned; or 0 */
	/* What cannot wait for the first drain once the command has started. May be NULL. */
	void (*greet)(struct engine *engine, pid_t command);
	/* Moves what has arrived into the recording. */
	void (*drain)(struct engine *engine);
	/* The same for all that has happened up to now, as before a mark. */
	void (*catch_up)(struct engine *engine);
	/* Whether any recorded process still runs. */
	bool (*has_targets)(struct engine *engine);
	/* If forks need not join at once: whether this one should have. NULL if all must. */
	bool (*has_missed_fork)(struct engine *engine, pid_t pid);
	/* Drains for the last time and adds the totals. The targets run on without us. */
	void (*stop)(struct engine *engine);
	/* A few words on what has been gathered, such as "2,408 samples". The caller frees them. */
	char *(*describe)(struct engine *engine);
	/* The CPU time so far in the kernel, if this user may not sample there. May be NULL. */
	int64_t (*kernel_time)(const struct engine *engine);
	/* Answers a request of `tally ctl` other than a mark. May be NULL. */
	char *(*obey)(struct engine *engine, const char *verb, GError **error);
	void (*free)(struct engine *engine);
};

static inline void engine_free(struct engine *engine)
{
	engine->free(engine);
}
AUTO_DEFINE(engine)
