/* The engine behind `tally record`: the sampler where the kernel allows it, or else the timer. */
#pragma once

#include "record/sampler.h"

/* Adds cpu-clock to the events if they need it. */
bool record_complete_events(const struct sampler_options *options, GError **error);

/* `program` is NULL without a command. Sets `*caveat` as sampler_new() does. */
struct engine *record_new(struct recording *recording, const struct sampler_options *options,
			  const char *program, char **caveat, GError **error);
