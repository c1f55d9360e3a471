/* The engine behind `tally stat`: counts events, and takes no samples. */
#pragma once

#include "events/counts.h"
#include "record/follower.h"
#include "recording/engine.h"

struct counters_options {
	GArray *events; /* of struct event_spec, through counters_negotiate() */
	enum counts_grouping by;
	bool is_read_meanwhile; /* and not only once all threads have ended */
	struct targets targets;
};

/* Like event_negotiate(), but allows for what can be counted in another way. */
bool counters_negotiate(struct event_spec *spec, GError **error);

struct engine *counters_new(struct recording *recording, const struct counters_options *options,
			    GError **error);

/* All so far, not scaled. A row keeps its place in later results. */
struct counts *counters_read(struct engine *engine);
