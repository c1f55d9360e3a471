/* Each thread's activity over time, its spans, the heap and the marks. Times are as in question.h.
 */
#include <math.h>

#include "query/estimate.h"
#include "query/lane_spans.h"
#include "query/span_list.h"
#include "query/titles.h"
#include "viewer/answers.h"

#define MAX_MARKS 1000
#define TITLE_WIDTH 24

static json_t *seconds(const struct profile *profile, int64_t time)
{
	return json_real(((double)time + (double)question_origin(profile)) / G_TIME_SPAN_SECOND);
}

static json_t *list_slices(const float *slices)
{
	json_t *list = json_array();
	for (size_t i = 0; i < ACTIVITY_SLICES; i++)
		json_array_append_new(list, json_integer(llroundf(MIN(slices[i], 1e18f))));
	return list;
}

static json_t *describe_lane(const struct profile *profile, const struct activity *activity,
			     const struct lane *lane)
{
	const struct thread *thread = profile_thread(profile, lane->thread);
	const struct process *process = profile_process(profile, thread->process);
	return json_pack("{sosIsIsIsoso*}", "name",
			 json_text(*thread->name ? thread->name : process->name), "tid",
			 (json_int_t)thread->tid, "pid", (json_int_t)process->pid, "whole",
			 (json_int_t)lane->total, "busy", list_slices(lane->busy), "waiting",
			 activity->waiting_metric ? list_slices(lane->waiting) : NULL);
}

/* A lane stands for its process only if that has no other thread, whatever the filters leave. */
static void add_processes(json_t *lanes, struct profile *profile, const struct activity *activity)
{
	g_autofree bool *has_more = g_new0(bool, profile_count(profile, PROFILE_PROCESSES));
	table_for_each(id, &profile->tables[PROFILE_THREADS]) {
		const struct thread *thread = profile_thread(profile, id);
		has_more[thread->process] |=
			thread->tid &&
			thread->tid != profile_process(profile, thread->process)->pid;
	}
	size_t count = activity->lanes->len;
	g_autofree uint32_t *processes = g_new(uint32_t, count);
	g_autofree const char **titles = g_new(const char *, count);
	for (size_t i = 0; i < count; i++) {
		processes[i] = profile_thread(profile,
					      g_array_index(activity->lanes, struct lane, i).thread)
				       ->process;
		titles[i] = title_of_process(profile, processes[i]);
	}
	g_auto(GStrv) short_titles = titles_shorten(titles, count, TITLE_WIDTH);
	for (size_t i = 0; i < count; i++) {
		json_t *lane = json_array_get(lanes, i);
		json_set_text(lane, "title", titles[i]);
		json_set_text(lane, "process", short_titles[i]);
		json_object_set_new(lane, "is_only_thread", json_boolean(!has_more[processes[i]]));
	}
}

/* `ranged` also has the page's range of time, or its span. */
static void add_costs(json_t *lanes, const struct activity *activity, const struct query *ranged,
		      const char *key, uint32_t metric)
{
	g_autofree int64_t *costs = activity_lane_costs(activity, ranged, metric);
	for (size_t i = 0; i < activity->lanes->len; i++)
		json_set_integer(json_array_get(lanes, i), key, costs[i]);
}

static void add_spans(json_t *lanes, const struct query *query, const struct activity *activity)
{
	const struct profile *profile = query->profile;
	g_autoptr(GArray) spans = lane_spans_list(query, activity);
	for (size_t i = 0; i < spans->len; i++) {
		const struct lane_span *shown = &g_array_index(spans, struct lane_span, i);
		const struct timed_span *span = profile_timed_span(profile, shown->id);
		json_t *lane = json_array_get(lanes, shown->lane);
		if (!json_object_get(lane, "spans"))
			json_object_set_new(lane, "spans", json_array());
		json_array_append_new(json_object_get(lane, "spans"),
				      json_pack("{sosososIsIsbsb}", "name", json_text(span->name),
						"since", seconds(profile, span_since(span)),
						"until", seconds(profile, span_until(span)),
						"start", (json_int_t)span->start_ns, "duration",
						(json_int_t)span->duration_ns, "is_slow",
						shown->is_slow, "is_unfinished",
						span->flags & SPAN_UNFINISHED));
	}
}

static json_t *list_marks(const struct query *query, const struct activity *activity)
{
	const struct profile *profile = query->profile;
	g_autofree bool *is_kept = g_new0(bool, profile_count(profile, PROFILE_PROCESSES));
	is_kept[0] = true;
	table_for_each(id, &profile->tables[PROFILE_THREADS])
		is_kept[profile_thread(profile, id)->process] |= query_keeps_thread(query, id);
	json_t *marks = json_array();
	table_for_each(id, &profile->tables[PROFILE_MARKS]) {
		const struct mark *mark = profile_mark(profile, id);
		if (mark->time < activity->start || mark->time >= activity->end ||
		    (query->kept_threads && !is_kept[mark->process]) ||
		    json_array_size(marks) == MAX_MARKS)
			continue;
		/* What happened at a mark's time comes before the mark. */
		json_array_append_new(marks, json_pack("{sisoso}", "number", id, "name",
						       json_text(mark->name), "time",
						       seconds(profile, mark->time + 1)));
	}
	return marks;
}

/* Exact counters and the heap's are read only now and then, so a range must end at such a moment.
 */
static json_t *list_readings(const struct query *query, const struct activity *activity)
{
	const struct metric *metric = profile_metric(query->profile, query->metric);
	bool is_read = !g_str_equal(metric->unit, "ns") &&
		       (!metric->sampled || profile_find_metric(query->profile, "alloc-bytes"));
	json_t *readings = json_array();
	for (size_t i = 0; is_read && i < ACTIVITY_SLICES; i++) {
		if (activity->moments[i])
			json_array_append_new(readings,
					      seconds(query->profile, activity->moments[i]));
	}
	return readings;
}

static json_t *list_points(const struct profile *profile, const GArray *points)
{
	json_t *list = json_array();
	for (size_t i = 0; i < points->len; i++) {
		const struct point *point = &g_array_index(points, struct point, i);
		json_array_append_new(list, json_pack("[oI]", seconds(profile, point->time),
						      (json_int_t)point->value));
	}
	return list;
}

/* Of the process with the highest peak among those that the query keeps. */
static json_t *describe_memory(const struct query *query)
{
	const struct profile *profile = query->profile;
	struct query allocations = *query;
	allocations.metric = profile_find_metric(profile, "alloc-bytes");
	AUTO(heap_summary) heap = allocations.metric ? heap_summary_new(&allocations) : NULL;
	if (!heap || !heap->heap_points->len || !heap->process)
		return NULL;
	const struct process *process = profile_process(profile, heap->process);
	const struct process_peak *peak = &g_array_index(
		heap_summary_figure(heap, "peak-bytes")->peaks, struct process_peak, 0);
	return json_pack("{sosIsisososIso}", "process", json_text(process->name), "pid",
			 (json_int_t)process->pid, "processes", heap->processes, "heap",
			 list_points(profile, heap->heap_points), "rss",
			 list_points(profile, heap->rss_points), "peak", (json_int_t)peak->bytes,
			 "peak_time", seconds(profile, peak->time));
}

static json_t *describe_reading(const struct profile *profile,
				const struct resident_reading *reading)
{
	json_t *parts = json_array();
	for (enum resident_part part = 0; part < RESIDENT_TALLY; part++)
		json_array_append_new(parts, json_integer(reading->bytes[part]));
	return json_pack("{sosIso}", "time", seconds(profile, reading->time), "bytes",
			 (json_int_t)resident_reading_size(reading), "parts", parts);
}

/* Of the largest process that the query keeps. */
static json_t *describe_resident(const struct query *query)
{
	g_autoptr(GArray) list = resident_list(query);
	if (!list->len)
		return NULL;
	uint32_t largest = g_array_index(list, struct process_resident, 0).process;
	g_autoptr(GArray) all = resident_readings(query);
	json_t *readings = json_array();
	for (size_t i = 0; i < all->len; i++) {
		const struct resident_reading *reading =
			&g_array_index(all, struct resident_reading, i);
		if (reading->process == largest)
			json_array_append_new(readings, describe_reading(query->profile, reading));
	}
	json_t *parts = json_array();
	for (enum resident_part part = 0; part < RESIDENT_TALLY; part++)
		json_array_append_new(parts, json_pack("{ssss}", "name", resident_name(part),
						       "text", resident_describe_part(part)));
	const struct process *process = profile_process(query->profile, largest);
	return json_pack("{sosIsoso}", "process", json_text(process->name), "pid",
			 (json_int_t)process->pid, "parts", parts, "readings", readings);
}

static json_t *describe_activity(const struct query *query, const struct query *ranged,
				 const struct activity *activity)
{
	const struct profile *profile = query->profile;
	const struct metric *busy = profile_metric(profile, activity->busy_metric);
	json_t *lanes = json_array();
	for (size_t i = 0; i < activity->lanes->len; i++)
		json_array_append_new(
			lanes, describe_lane(profile, activity,
					     &g_array_index(activity->lanes, struct lane, i)));
	add_processes(lanes, query->profile, activity);
	add_costs(lanes, activity, ranged, "total", query->metric);
	if (activity->waiting_metric)
		add_costs(lanes, activity, ranged, "waited", activity->waiting_metric);
	add_spans(lanes, query, activity);
	json_t *answer = json_pack("{sososbsbsososIso}", "start", seconds(profile, activity->start),
				   "end", seconds(profile, activity->end), "on_calendar",
				   question_origin(profile) != 0, "has_times", activity->has_times,
				   "all", describe_lane(profile, activity, &activity->all), "lanes",
				   lanes, "hidden", (json_int_t)activity->hidden, "marks",
				   list_marks(query, activity));
	json_object_set_new(answer, "readings", list_readings(query, activity));
	json_object_set_new(answer, "origin", seconds(profile, 0));
	json_set_text(answer, "unit", profile_metric(profile, query->metric)->unit);
	json_set_text(answer, "busy_metric", busy->name);
	json_set_text(answer, "busy_unit", busy->unit);
	return answer;
}

/* `ignored` ends in NULL. Own code moves no cost to another thread or time. */
static struct query *query_without(struct question *question, const char *const *ignored,
				   GError **error)
{
	g_autoptr(GHashTable) parameters = g_hash_table_new(g_str_hash, g_str_equal);
	GHashTableIter all;
	g_hash_table_iter_init(&all, question->parameters);
	for (void *name, *value; g_hash_table_iter_next(&all, &name, &value);) {
		if (!g_strv_contains(ignored, name))
			g_hash_table_insert(parameters, name, value);
	}
	g_hash_table_insert(parameters, "own", "0");
	struct question wider = *question;
	wider.parameters = parameters;
	struct query *query =
		question_query(&wider, question_side(question), VIEW_FLAT, BY_THREAD, error);
	question->counterparts = wider.counterparts;
	/* Call arcs cannot tell which costs a focus keeps. */
	if (query && query_filters_stacks(query))
		estimate_stacks(query, ESTIMATE_KEEP_TIMES);
	return query;
}

/* The lanes offer the threads and the times that are not chosen too. */
bool answer_timeline(struct question *question, FILE *out, GError **error)
{
	static const char *const threads[] = { "pid", "tid", NULL };
	static const char *const times[] = { "since", "until", "span", NULL };
	static const char *const both[] = { "pid", "tid", "since", "until", "span", NULL };
	struct query *chosen = query_without(question, times, error);
	struct query *ranged = chosen ? query_without(question, threads, error) : NULL;
	struct query *query = ranged ? query_without(question, both, error) : NULL;
	if (!query)
		return false;
	int64_t end = MIN(activity_find_end(query), query->until);
	int64_t start = CLAMP(query->since, 0, end - 1);
	if (!question_get_time(question, "from", query->profile, &start, error) ||
	    !question_get_time(question, "to", query->profile, &end, error))
		return false;
	if (start >= end || start < INT64_MIN / 2)
		return error_set(error, 0, "the timeline must end after it starts");
	AUTO(activity) activity = activity_new(query, start, end);
	g_autoptr(json_t) answer = describe_activity(query, ranged, activity);
	json_object_set_new(answer, "memory", describe_memory(chosen) ?: json_null());
	json_object_set_new(answer, "resident", describe_resident(chosen) ?: json_null());
	answers_print(answer, out);
	return true;
}
