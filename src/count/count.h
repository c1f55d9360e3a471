/* The engine behind `tally count`. */
#pragma once

#include "count/functions.h"
#include "count/settings.h"
#include "target/engine.h"

struct count_options {
	const char *program;
	bool by_context;
	bool counts_at_start;	/* for the process */
	bool collects_at_start; /* for each thread */
	GArray *watches;	/* of struct watch; must outlast the engine */
	struct count_settings settings;
};

struct engine *count_new(struct recording *recording, const struct count_options *options,
			 GError **error);
