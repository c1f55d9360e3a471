#include "query/rss.h"

/* Points, of which a file may have any order. */
struct bounds {
	const struct point *before; /* the last before the range */
	const struct point *first;
	const struct point *last;
	int64_t highest;
};

static void add_point(struct bounds *bounds, const struct point *point, int64_t since)
{
	if (!bounds->last || point->time >= bounds->last->time)
		bounds->last = point;
	if (point->time < since) {
		if (!bounds->before || point->time >= bounds->before->time)
			bounds->before = point;
		return;
	}
	if (!bounds->first || point->time < bounds->first->time)
		bounds->first = point;
	bounds->highest = MAX(bounds->highest, point->value);
}

struct rss_span *rss_find_spans(const struct query *query)
{
	const struct profile *profile = query->profile;
	uint32_t count = profile_count(profile, PROFILE_PROCESSES);
	g_autofree struct bounds *all = g_new0(struct bounds, count);
	table_for_each(id, &profile->tables[PROFILE_POINTS]) {
		const struct point *point = profile_point(profile, id);
		if (point->value > 0 && point->time < query->until &&
		    g_str_equal(point->series, "rss"))
			add_point(&all[point->process], point, query->since);
	}
	struct rss_span *spans = NULL;
	table_for_each(id, &profile->tables[PROFILE_PROCESSES]) {
		int64_t ended = profile_process(profile, id)->end;
		if (!all[id].last || (ended && ended < query->since))
			continue;
		/* A reading holds until the next, so the last one before the range opens it. */
		int64_t start = (all[id].before ?: all[id].first)->value;
		spans = spans ?: g_new0(struct rss_span, count);
		spans[id] = (struct rss_span){ .first = start,
					       .last = all[id].last->value,
					       .highest = MAX(all[id].highest, start) };
	}
	return spans;
}
