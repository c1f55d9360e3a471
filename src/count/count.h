/* The engine behind `tally count`. */
#pragma once

#include "count/functions.h"
#include "count/parts.h"
#include "count/settings.h"
#include "recording/engine.h"

struct count_options {
	const char *program;
	bool by_context;
	bool counts_at_start;	/* for the process */
	bool collects_at_start; /* for each thread */
	GArray *watches;	/* of struct watch; must outlast the engine */
	struct count_settings settings;
	bool keeps_stubs;		 /* those of the PLT are functions of their own */
	const struct parts_taker *taker; /* may be NULL */
};

struct engine *count_new(struct recording *recording, const struct count_options *options,
			 GError **error);

/* The struct counted_process of each that runs now. */
const GPtrArray *count_processes(const struct engine *engine);

void count_kill(const struct engine *engine, pid_t pid);
