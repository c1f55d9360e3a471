#include "query/diff/repeats.h"
#include "query/vias.h"

#define TOP_OWN_COUNT 5

struct diff *diff_of_own_code(const struct diff *diff, struct query *queries)
{
	if (diff->new.rows->groups->by != BY_FUNCTION || !vias_are_worth_adding(diff->new.query))
		return NULL;
	queries[0] = *diff->old.query;
	queries[1] = *diff->new.query;
	query_show_own(&queries[0]);
	query_show_own(&queries[1]);
	AUTO(diff) own = diff_new(&queries[0], &queries[1], BY_FUNCTION, diff->jitter, NULL);
	if (!own)
		return NULL;
	if (diff->repeats.count)
		repeats_apply(own, &diff->repeats);
	size_t count = 0;
	for (size_t i = 0; i < own->rows->len; i++) {
		struct diff_row row = g_array_index(own->rows, struct diff_row, i);
		if (change_amount(&row.self) && vias_is_own_function(diff_row_group(&row)))
			g_array_index(own->rows, struct diff_row, count++) = row;
	}
	g_array_set_size(own->rows, count);
	diff_limit(own, &(struct row_limits){ .max_count = TOP_OWN_COUNT }, false);
	return count ? g_steal_pointer(&own) : NULL;
}
