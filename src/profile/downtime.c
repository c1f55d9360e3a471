#include "profile/downtime.h"

#define ONLY_RUN 1
#define REASON "the daemon was not recording with these settings, or its files are missing"

struct stretch {
	int64_t start;
	int64_t end;
};

void downtime_add(struct profile *profile, int64_t start, int64_t end)
{
	if (end <= start || (uint64_t)end - (uint64_t)start < DOWNTIME_SHORTEST)
		return;
	/* An end of 0 would be none. */
	profile_add_gap(profile, (struct gap){ .kind = GAP_DOWNTIME,
					       .run = ONLY_RUN,
					       .reason = REASON,
					       .start = start,
					       .end = end ?: -1 });
}

static int compare_starts(const void *left, const void *right)
{
	const struct stretch *a = left, *b = right;
	return (a->start > b->start) - (a->start < b->start);
}

/* Of struct stretch, earliest first. */
static GArray *list_downtime(const struct profile *profile, int64_t shift)
{
	GArray *list = g_array_new(false, false, sizeof(struct stretch));
	table_for_each(id, &profile->tables[PROFILE_GAPS]) {
		const struct gap *gap = profile_gap(profile, id);
		struct stretch stretch = { .start = metric_combine(METRIC_SUM, gap->start, shift),
					   .end = metric_combine(METRIC_SUM, gap->end, shift) };
		if (gap->kind == GAP_DOWNTIME)
			g_array_append_val(list, stretch);
	}
	g_array_sort(list, compare_starts);
	return list;
}

void downtime_remove(struct profile *profile, int64_t start, int64_t end)
{
	struct table *gaps = &profile->tables[PROFILE_GAPS];
	g_autoptr(GArray) touched = g_array_new(false, false, sizeof(struct gap));
	uint32_t count = 1;
	table_for_each(id, gaps) {
		const struct gap *gap = profile_gap(profile, id);
		if (gap->kind == GAP_DOWNTIME && MAX(gap->start, start) < MIN(gap->end, end))
			g_array_append_vals(touched, gap, 1);
		else
			*(struct gap *)table_row(gaps, count++) = *gap;
	}
	gaps->count = count;
	for (size_t i = 0; i < touched->len; i++) {
		const struct gap *gap = &g_array_index(touched, struct gap, i);
		downtime_add(profile, gap->start, start);
		downtime_add(profile, end, gap->end);
	}
}

/* All from the end of the one to the end of the other is downtime, but for what `next` covers. */
void downtime_join(struct profile *profile, const struct profile *next, int64_t shift)
{
	g_autoptr(GArray) own = list_downtime(profile, 0);
	g_autoptr(GArray) others = list_downtime(next, shift);
	int64_t start = profile_first_run(profile)->duration;
	int64_t next_end = metric_combine(METRIC_SUM, shift, profile_first_run(next)->duration);
	int64_t end = next_end;
	if (own->len)
		start = MAX(start, g_array_index(own, struct stretch, own->len - 1).end);
	if (others->len)
		end = MAX(end, g_array_index(others, struct stretch, others->len - 1).end);
	downtime_add(profile, start, end);

	int64_t covered_from = shift;
	for (size_t i = 0; i < others->len; i++) {
		const struct stretch *hole = &g_array_index(others, struct stretch, i);
		downtime_remove(profile, covered_from, MIN(hole->start, next_end));
		covered_from = MAX(covered_from, hole->end);
	}
	downtime_remove(profile, covered_from, next_end);
}
