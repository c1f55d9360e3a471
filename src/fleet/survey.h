/* What a part of a ClickHouse store holds, apart from its costs: metrics, labels and caveats. */
#pragma once

#include "fleet/scope.h"

/* The settings of a profile from a store that tell how much it stands for. */
#define SURVEY_HOSTS_SETTING "hosts"
#define SURVEY_LABEL_PREFIX "label " /* of a setting that lists a label's values */
#define SURVEY_PROFILES_SETTING "profiles"

#define SURVEY_MAX_REPLAYS 1000

struct survey {
	struct run run;	 /* for the caller to add as run 1, whose settings and notes are there */
	bool has_counts; /* some row has CLICKHOUSE_COUNT_METRIC */
	/* The pushes of which something on the way has repeated an insert. A full list may lack
	 * some. */
	uint64_t replays[SURVEY_MAX_REPLAYS];
	size_t replay_count;
};

/* Completes `scope`, and adds the metrics to a new `profile`. Fails if the part is empty. */
bool survey_take(const struct clickhouse *store, struct scope *scope, struct profile *profile,
		 struct survey *survey, GError **error);
