/* The options that `tally record` shares with `tally compare`. */
#pragma once

#include "record/sampler.h"

struct record_arguments {
	char *frequency;
	char *capture;
};

/* Start with `SCOPED(record_arguments) arguments = { 0 }`. */
void record_arguments_deinit(struct record_arguments *arguments);

/* The caller frees the list. */
GOptionEntry *record_arguments_describe(struct record_arguments *arguments);

bool record_arguments_understand(const struct record_arguments *arguments,
				 struct sampler_options *options, GError **error);
