/* Chooses the recorder for a metric, and gathers the arguments that tally compare passes to it. */
#pragma once

#include "cli/selection.h"

struct compare_engine {
	/* As typed. */
	struct passed_value *passed;
	gboolean is_free_running;
	char *seed;
	/* As understood. */
	int (*run)(int argc, char **argv);
	GPtrArray *arguments; /* from the recorder's name on */
	bool is_noisy;	      /* the metric is a time, and always varies */
	bool takes_seed;      /* the recorder gives the command its random bytes */
};

/* Start with `SCOPED(compare_engine) engine = { 0 }`. */
void compare_engine_deinit(struct compare_engine *engine);

void compare_engine_add_options(struct compare_engine *engine, GOptionContext *parser);

/* Fails on an unknown metric, or on an option of another recorder than the metric's. */
bool compare_engine_choose(struct compare_engine *engine, const struct selection *selection,
			   GError **error);
