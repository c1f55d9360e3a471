#include "query/lane_spans.h"

#include "query/span_choice.h"

/* Each of the names with the most time has slots of its own, and the rest share the last. */
#define NAME_CLASSES 4
#define MAX_SLOTS 40000
#define SLOW_FACTOR 2
/* A hundredth of a million calls would leave no moment without a slow one. */
#define MAX_SLOW_OF_NAME 100

struct gatherer {
	const struct activity *activity;
	const struct profile *profile;
	size_t class_count;
	size_t slot_count; /* of one class in one lane */
	struct lane_span *slots;
};

static void place_span(struct gatherer *gatherer, size_t class, uint32_t id, bool is_slow)
{
	const struct activity *activity = gatherer->activity;
	const struct timed_span *span = profile_timed_span(gatherer->profile, id);
	const struct lane *lane = activity->thread_lanes[span->thread];
	if (!lane || span_until(span) <= activity->start || span_since(span) >= activity->end)
		return;
	double share = ((double)span_since(span) - (double)activity->start) /
		       (double)(activity->end - activity->start);
	size_t slot = (size_t)CLAMP(share * (double)gatherer->slot_count, 0,
				    (double)gatherer->slot_count - 1);
	uint32_t index = lane - (const struct lane *)activity->lanes->data;
	struct lane_span *kept =
		&gatherer->slots[(index * gatherer->class_count + class) * gatherer->slot_count +
				 slot];
	if (!kept->id ||
	    span->duration_ns > profile_timed_span(gatherer->profile, kept->id)->duration_ns)
		*kept = (struct lane_span){ .lane = index, .id = id, .is_slow = is_slow };
}

static void place_group(struct gatherer *gatherer, const struct span_list *list, size_t index)
{
	const struct span_group *group = span_list_group(list, index);
	int64_t median = span_list_percentile(list, group, 50), longer = 0;
	for (size_t rank = 0; rank < group->chosen; rank++) {
		const struct ranked_span *span = &group->spans[rank];
		bool is_slow = rank < MAX_SLOW_OF_NAME && longer <= (group->calls - 1) / 100 &&
			       median >= 0 && span->duration_ns > SLOW_FACTOR * median;
		longer += span->weight;
		place_span(gatherer, MIN(index, gatherer->class_count - 1), span->id, is_slow);
	}
}

GArray *lane_spans_list(const struct query *query, const struct activity *activity)
{
	GArray *spans = g_array_new(false, false, sizeof(struct lane_span));
	AUTO(span_list) all = query->spans ? NULL : span_list_new(query, NULL, NULL);
	const struct span_list *list = all ?: query->spans->list;
	struct gatherer gatherer = { .activity = activity,
				     .profile = query->profile,
				     .class_count = MIN(list->groups->len, NAME_CLASSES) };
	size_t rows = gatherer.class_count * activity->lanes->len;
	if (!rows)
		return spans;
	gatherer.slot_count = MIN(MAX_SLOTS / rows, 2 * (size_t)ACTIVITY_SLICES);
	g_autofree struct lane_span *slots = g_new0(struct lane_span, rows * gatherer.slot_count);
	gatherer.slots = slots;
	for (size_t i = 0; i < list->groups->len; i++)
		place_group(&gatherer, list, i);
	for (size_t i = 0; i < rows * gatherer.slot_count; i++) {
		if (slots[i].id)
			g_array_append_val(spans, slots[i]);
	}
	return spans;
}
