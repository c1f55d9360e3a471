#include "query/wait_summary.h"

#define TOP_ORIGINS 3

struct wait_summary *wait_summary_new(const struct query *query)
{
	AUTO(wait_table) table = wait_table_new(query);
	if (!table)
		return NULL;
	struct wait_summary *summary = g_new(struct wait_summary, 1);
	*summary = (struct wait_summary){ .kinds = wait_groups_by_kind(table, TOP_ORIGINS),
					  .concurrency = concurrency_new(query) };
	if (summary->concurrency && summary->concurrency->thread_count > 1) {
		AUTO(origins) origins = origins_new(query->profile, ORIGINS_OF_TIME);
		summary->alone =
			origins_top(origins, summary->concurrency->alone_costs, TOP_ORIGINS);
	}
	return summary;
}

void wait_summary_free(struct wait_summary *summary)
{
	g_array_unref(summary->kinds);
	g_clear_pointer(&summary->concurrency, concurrency_free);
	g_clear_pointer(&summary->alone, g_array_unref);
	g_free(summary);
}
