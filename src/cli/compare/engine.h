/* Chooses the engine for the metric of a comparison, fills in its options, and runs it. */
#pragma once

#include "cli/engines.h"
#include "cli/options/count.h"
#include "cli/options/record.h"
#include "cli/options/selection.h"

enum compare_engine_kind {
	COMPARE_COUNT,
	COMPARE_RECORD,
	COMPARE_HEAP,
	COMPARE_KINDS
};

struct compare_engine {
	/* As typed. */
	gboolean is_free_running;
	char *seed;
	struct count_arguments count_arguments;
	struct record_arguments record_arguments;
	GOptionEntry *entries[COMPARE_KINDS]; /* each engine's options, or NULL */
	/* As understood. */
	enum compare_engine_kind kind;
	struct recorder_options shared; /* owns nothing */
	struct count_options count;
	struct sampler_options record;
	struct heap_options heap;
	bool is_noisy;	 /* the metric is a time, and always varies */
	bool takes_seed; /* the recorder gives the command its random bytes */
};

/* Start with `SCOPED(compare_engine) engine = { 0 }`. */
void compare_engine_deinit(struct compare_engine *engine);

void compare_engine_add_options(struct compare_engine *engine, GOptionContext *parser);

/* Fails on an unknown metric, or on an option of another recorder than the metric's. */
bool compare_engine_choose(struct compare_engine *engine, const struct selection *selection,
			   GError **error);

/* Records `command` into `path`, and returns the exit status. A process can do that only once. */
int compare_engine_run(const struct compare_engine *engine, char **command, const char *path,
		       const char *fresh_seed);
