/* The metrics of a count. The translator's costs are lists: instructions, then its events. */
#pragma once

#include "injected/translator/settings.h"
#include "recording/engine.h"
#include "recording/recording.h"

#define COUNT_MAX_METRICS (3 + EVENT_COUNT)

/* Appends a struct engine_metric for each, in the order that a profile has them. */
void count_metrics_list(GArray *list);

/* Switches on what a metric of that list `needs`. */
void count_metrics_enable(struct count_settings *settings, unsigned needs);

void count_metrics_add(const struct count_settings *settings, struct recording *recording);

/* Turns a list of costs into one value for each metric, and returns how many that is. */
size_t count_metrics_convert(const struct count_settings *settings, const int64_t *costs,
			     int64_t values[COUNT_MAX_METRICS]);
