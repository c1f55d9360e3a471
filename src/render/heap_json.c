/* A heap profile's summary for programs. */
#include "render/heap_summary.h"
#include "render/origins.h"

static int64_t nanoseconds(int64_t time)
{
	return MIN(time, INT64_MAX / 1000) * 1000;
}

static json_t *process_object(const struct profile *profile, uint32_t id)
{
	json_t *object = json_object();
	json_set_text(object, "process", profile_process(profile, id)->name);
	json_set_integer(object, "pid", profile_process(profile, id)->pid);
	return object;
}

static json_t *peak_list(const struct profile *profile, const GArray *peaks, bool is_heap)
{
	json_t *list = json_array();
	for (size_t i = 0; i < peaks->len; i++) {
		const struct process_peak *peak = &g_array_index(peaks, struct process_peak, i);
		json_t *object = process_object(profile, peak->process);
		json_set_integer(object, "bytes", peak->bytes);
		if (is_heap)
			json_set_integer(object, "untouched", peak->untouched);
		if (peak->time >= 0)
			json_set_integer(object, "time_ns", nanoseconds(peak->time));
		json_array_append_new(list, object);
	}
	return list;
}

static json_t *size_list(const GArray *sizes)
{
	json_t *list = json_array();
	for (size_t i = 0; i < sizes->len; i++) {
		const struct size_class *class = &g_array_index(sizes, struct size_class, i);
		json_t *object = json_object();
		json_set_integer(object, "min", class->least);
		json_set_integer(object, "max", class->most);
		json_set_integer(object, "count", class->count);
		json_set_integer(object, "bytes", class->bytes);
		json_array_append_new(list, object);
	}
	return list;
}

static json_t *point_list(const GArray *points)
{
	json_t *list = json_array();
	for (size_t i = 0; i < points->len; i++) {
		const struct point *point = &g_array_index(points, struct point, i);
		json_t *object = json_object();
		json_set_integer(object, "time_ns", nanoseconds(point->time));
		json_set_integer(object, "bytes", point->value);
		json_array_append_new(list, object);
	}
	return list;
}

static void put_reading(json_t *object, const struct resident_reading *reading)
{
	json_t *parts = json_object();
	for (enum resident_part part = 0; part < RESIDENT_TALLY; part++)
		json_set_integer(parts, resident_name(part), reading->bytes[part]);
	json_set_integer(object, "time_ns", nanoseconds(reading->time));
	json_set_integer(object, "bytes", resident_reading_size(reading));
	json_object_set_new(object, "parts", parts);
	json_set_integer(object, "pinned", reading->bytes[RESIDENT_PINNED]);
	json_set_integer(object, "tally", reading->bytes[RESIDENT_TALLY]);
}

static json_t *resident_objects(const struct profile *profile, const GArray *residents)
{
	json_t *list = json_array();
	for (size_t i = 0; i < residents->len; i++) {
		const struct process_resident *resident =
			&g_array_index(residents, struct process_resident, i);
		json_t *object = process_object(profile, resident->process);
		json_t *highest = json_object();
		put_reading(object, &resident->last);
		put_reading(highest, &resident->highest);
		json_object_set_new(object, "highest", highest);
		json_array_append_new(list, object);
	}
	return list;
}

json_t *heap_summary_json(const struct heap_summary *summary)
{
	const struct profile *profile = summary->query->profile;
	json_t *totals = json_object();
	json_t *peaks = json_object();
	json_t *origins = json_object();
	table_for_each(id, &profile->tables[PROFILE_METRICS]) {
		const struct heap_figure *figure = &summary->figures[id];
		const char *name = profile_metric(profile, id)->name;
		if (!figure->peaks)
			json_set_integer(totals, name, figure->total);
		if (figure->origins)
			json_object_set_new(origins, name, origins_json(figure->origins));
		if (figure->peaks && figure->origins)
			json_object_set_new(
				peaks, name,
				peak_list(profile, figure->peaks, g_str_equal(name, "peak-bytes")));
	}
	json_t *timeline = process_object(profile, summary->process);
	json_object_set_new(timeline, "heap", point_list(summary->heap_points));
	json_object_set_new(timeline, "rss", point_list(summary->rss_points));
	return json_pack("{so so so so so so}", "totals", totals, "peaks", peaks, "origins",
			 origins, "sizes", size_list(summary->sizes), "timeline", timeline,
			 "resident", resident_objects(profile, summary->resident));
}
