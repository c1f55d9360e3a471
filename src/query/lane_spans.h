/* The spans that a timeline draws. Of many that begin at nearly one moment, the longest stands for
 * all. */
#pragma once

#include "query/activity.h"

struct lane_span {
	uint32_t lane; /* an index of the activity's lanes */
	uint32_t id;
	bool is_slow; /* in the slowest hundredth of its name, and over twice the median */
};

/* Of struct lane_span, by lane. Their number has a bound, however many the profile has. */
GArray *lane_spans_list(const struct query *query, const struct activity *activity);
