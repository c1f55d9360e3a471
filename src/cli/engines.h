/* Records with an engine whose options are filled in, as its command does, and gives the status. */
#pragma once

#include "cli/options/recorder.h"
#include "count/count.h"
#include "heap/heap.h"
#include "record/record.h"
#include "spans/spans.h"

struct record_request {
	struct sampler_options options; /* no events means the usual one */
	char **command;			/* NULL if the targets run already */
	const char *description;	/* of the targets; may be NULL if there is a command */
	char **span_functions;		/* to time the calls of; may be NULL */
	size_t left_out_count;		/* of the descendants, by request */
	/* If not NULL, it is called once the engine samples, and before the command runs. */
	bool (*started)(void *context, struct recording *recording, GError **error);
	void *context;
	/* Set by the run. */
	struct recording *recording;
	struct spans *spans;
};

int cli_record_run(const struct recorder_options *shared, struct record_request request);
int cli_heap_run(const struct recorder_options *shared, struct heap_options options,
		 char **command);

/* Without a `seed`, the one in the environment counts. */
int cli_count_run(const struct recorder_options *shared, struct count_options options,
		  const char *seed, char **command);
