#include "query/resident.h"

/* Then sums of a reading's figures cannot overflow, whatever a file holds. */
#define MAX_BYTES (INT64_C(1) << 56)
#define MIN_NOTABLE_FALL (4 << 20)
#define NOTABLE_FALL_DIVISOR 4

/* RESIDENT_FIGURE_COUNT if the point is of no reading. */
static enum resident_part part_of(const struct point *point)
{
	if (!g_str_has_prefix(point->series, RESIDENT_SERIES_PREFIX))
		return RESIDENT_FIGURE_COUNT;
	enum resident_part part = 0;
	while (part < RESIDENT_FIGURE_COUNT && !g_str_equal(point->series, resident_series(part)))
		part++;
	return part;
}

static int by_process_and_time(const void *left, const void *right)
{
	const struct point *a = left;
	const struct point *b = right;
	if (a->process != b->process)
		return a->process < b->process ? -1 : 1;
	return (a->time > b->time) - (a->time < b->time);
}

static GArray *list_points(const struct query *query)
{
	const struct profile *profile = query->profile;
	g_autofree bool *is_kept = g_new0(bool, profile_count(profile, PROFILE_PROCESSES));
	table_for_each(id, &profile->tables[PROFILE_THREADS])
		is_kept[profile_thread(profile, id)->process] |= query_keeps_thread(query, id);
	GArray *points = g_array_new(false, false, sizeof(struct point));
	table_for_each(id, &profile->tables[PROFILE_POINTS]) {
		const struct point *point = profile_point(profile, id);
		int64_t end = profile_process(profile, point->process)->end;
		bool had_ended = end && (end < query->since ||
					 (query->until_mark && end < query->until - 1));
		if (point->process && is_kept[point->process] && !had_ended && point->time >= 0 &&
		    point->time < query->until && part_of(point) != RESIDENT_FIGURE_COUNT)
			g_array_append_vals(points, point, 1);
	}
	g_array_sort(points, by_process_and_time);
	return points;
}

static int by_size(const void *left, const void *right)
{
	int64_t a = resident_reading_size(&((const struct process_resident *)left)->highest);
	int64_t b = resident_reading_size(&((const struct process_resident *)right)->highest);
	return (a < b) - (a > b);
}

GArray *resident_readings(const struct query *query)
{
	GArray *readings = g_array_new(false, false, sizeof(struct resident_reading));
	g_autoptr(GArray) points = list_points(query);
	const struct point *all = (const struct point *)points->data;
	for (size_t i = 0; i < points->len;) {
		const struct point *first = &all[i];
		struct resident_reading reading = { .process = first->process,
						    .time = first->time };
		for (; i < points->len && !by_process_and_time(first, &all[i]); i++) {
			enum resident_part part = part_of(&all[i]);
			if (part < RESIDENT_FIGURE_COUNT)
				reading.bytes[part] = CLAMP(all[i].value, 0, MAX_BYTES);
		}
		g_array_append_val(readings, reading);
	}
	return readings;
}

GArray *resident_list(const struct query *query)
{
	GArray *list = g_array_new(false, false, sizeof(struct process_resident));
	g_autoptr(GArray) readings = resident_readings(query);
	const struct resident_reading *all = (const struct resident_reading *)readings->data;
	bool is_at_mark = query->until_mark && query->since == INT64_MIN;
	struct process_resident resident = { 0 };
	for (size_t i = 0; i < readings->len; i++) {
		if (is_at_mark || resident.process != all[i].process ||
		    resident.highest.time < query->since ||
		    resident_reading_size(&all[i]) >= resident_reading_size(&resident.highest))
			resident.highest = all[i];
		resident.process = all[i].process;
		resident.last = all[i];
		if (i + 1 == readings->len || all[i + 1].process != resident.process)
			g_array_append_val(list, resident);
	}
	g_array_sort(list, by_size);
	return list;
}

bool resident_was_much_higher(const struct process_resident *resident)
{
	int64_t highest = resident_reading_size(&resident->highest);
	return highest - resident_reading_size(&resident->last) >=
	       MAX(MIN_NOTABLE_FALL, highest / NOTABLE_FALL_DIVISOR);
}

const char *resident_describe_part(enum resident_part part)
{
	static const char *const texts[RESIDENT_PART_COUNT] = {
		[RESIDENT_LIVE] = "live blocks",
		[RESIDENT_OVERHEAD] = "the allocator's headers and rounding",
		[RESIDENT_KEPT] = "freed memory that the allocator keeps",
		[RESIDENT_OLDER] = "from before the fork or attach, in use or free",
		[RESIDENT_ANONYMOUS] = "other anonymous mappings",
		[RESIDENT_STACKS] = "thread stacks",
		[RESIDENT_FILES] = "files",
		[RESIDENT_SHARED] = "shared memory",
		[RESIDENT_TALLY] = "Tally's own",
	};
	return texts[part];
}
