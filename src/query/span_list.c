#include "query/span_list.h"

#include <math.h>

#include "query/pattern.h"

static int64_t floor_to_microseconds(int64_t ns)
{
	return ns / 1000 - (ns % 1000 < 0);
}

int64_t span_since(const struct timed_span *span)
{
	return floor_to_microseconds(span->start_ns);
}

int64_t span_until(const struct timed_span *span)
{
	return floor_to_microseconds(span->start_ns + MAX(span->duration_ns, 1) + 999);
}

/* A range that was rounded to hold one call must not take in the calls next to it. */
bool span_passes(const struct query *query, const struct timed_span *span)
{
	int64_t since = span_since(span), until = span_until(span);
	bool is_inside = since >= query->since && until <= query->until;
	bool overlaps = since + 1 < query->until && until - 1 > query->since;
	return query_keeps_thread(query, span->thread) && (is_inside || overlaps);
}

static int compare_spans(const void *left, const void *right)
{
	const struct ranked_span *a = left, *b = right;
	if (a->name != b->name)
		return (uintptr_t)a->name < (uintptr_t)b->name ? -1 : 1;
	if (a->duration_ns != b->duration_ns)
		return a->duration_ns > b->duration_ns ? -1 : 1;
	return (a->id > b->id) - (a->id < b->id);
}

static int compare_groups(const void *left, const void *right)
{
	const struct span_group *a = left, *b = right;
	return (a->total_ns < b->total_ns) - (a->total_ns > b->total_ns)
		       ?: strcmp(a->name, b->name);
}

static GArray *rank_spans(const struct query *query, char *const *names)
{
	GArray *spans = g_array_new(false, false, sizeof(struct ranked_span));
	g_autoptr(GHashTable) matches = g_hash_table_new(NULL, NULL);
	table_for_each(id, &query->profile->tables[PROFILE_SPANS]) {
		const struct timed_span *span = profile_timed_span(query->profile, id);
		void *is_named = GINT_TO_POINTER(true);
		if (names && !g_hash_table_lookup_extended(matches, span->name, NULL, &is_named)) {
			is_named = GINT_TO_POINTER(pattern_globs_match(names, span->name));
			g_hash_table_insert(matches, (char *)span->name, is_named);
		}
		struct ranked_span ranked = { .name = span->name,
					      .duration_ns = span->duration_ns,
					      .id = id,
					      .weight = span->weight };
		if (is_named && span_passes(query, span))
			g_array_append_val(spans, ranked);
	}
	g_array_sort(spans, compare_spans);
	return spans;
}

/* A share is rounded up, but 0.5% of 2,000 is 10, though 0.005 has no exact double. */
static void choose_slowest(struct span_group *group, const struct slowest *slowest)
{
	int64_t wanted = group->calls;
	if (slowest && slowest->text)
		wanted = slowest->count
				 ?: (int64_t)ceil((double)group->calls * slowest->share *
						  (1 - 1e-12));
	while (group->chosen < group->count && group->chosen_calls < wanted)
		group->chosen_calls += group->spans[group->chosen++].weight;
}

struct span_list *span_list_new(const struct query *query, char *const *names,
				const struct slowest *slowest)
{
	struct span_list *list = g_new(struct span_list, 1);
	*list = (struct span_list){ .profile = query->profile,
				    .spans = rank_spans(query, names),
				    .groups =
					    g_array_new(false, false, sizeof(struct span_group)) };
	const struct ranked_span *spans = (const struct ranked_span *)list->spans->data;
	for (size_t next = 0; next < list->spans->len;) {
		struct span_group group = { .name = spans[next].name, .spans = &spans[next] };
		for (; next < list->spans->len && spans[next].name == group.name; next++) {
			const struct timed_span *span = span_list_row(list, &group, group.count++);
			group.calls += span->weight;
			group.unfinished_calls += span->flags & SPAN_UNFINISHED ? span->weight : 0;
			group.total_ns += (double)span->duration_ns * span->weight;
		}
		choose_slowest(&group, slowest);
		g_array_append_val(list->groups, group);
	}
	g_array_sort(list->groups, compare_groups);
	return list;
}

void span_list_free(struct span_list *list)
{
	g_array_unref(list->spans);
	g_array_unref(list->groups);
	g_free(list);
}

int64_t span_list_percentile(const struct span_list *list, const struct span_group *group,
			     int percent)
{
	int64_t finished = group->calls - group->unfinished_calls;
	int64_t longer = (int64_t)((__int128)finished * (100 - percent) / 100);
	for (size_t rank = 0; rank < group->count; rank++) {
		if (group->unfinished_calls &&
		    (span_list_row(list, group, rank)->flags & SPAN_UNFINISHED))
			continue;
		longer -= group->spans[rank].weight;
		if (longer < 0)
			return group->spans[rank].duration_ns;
	}
	return -1;
}
