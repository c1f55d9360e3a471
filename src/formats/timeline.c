#include "formats/timeline.h"

#include "formats/exporters.h"
#include "query/scan.h"
#include "text/text.h"

/* Returns false if there are too many, or they have no times, or one is negative. */
static bool collect_in_time(const struct query *query, GArray *samples)
{
	bool any_time = false;
	AUTO(query_scan) scan = query_scan_new(query);
	struct sample sample;
	for (const int64_t *values; (values = query_scan_sample(scan, &sample));) {
		struct timeline_sample row = { sample.thread, sample.stack, sample.time,
					       values[query->metric - 1] };
		if (row.value < 0 || samples->len > TIMELINE_MAX_SAMPLES)
			return false;
		any_time |= row.time != 0;
		if (row.value)
			g_array_append_val(samples, row);
	}
	return any_time;
}

static bool collect_totals(const struct query *query, GArray *samples)
{
	SCOPED(table) totals;
	table_init(&totals, sizeof(struct timeline_sample), offsetof(struct timeline_sample, time));
	AUTO(query_scan) scan = query_scan_new(query);
	struct sample sample;
	for (const int64_t *values; (values = query_scan_sample(scan, &sample));) {
		struct timeline_sample key = { .thread = sample.thread, .stack = sample.stack };
		struct timeline_sample *total = table_row(&totals, table_intern(&totals, &key));
		total->value = metric_combine(METRIC_SUM, total->value, values[query->metric - 1]);
	}
	g_array_set_size(samples, 0);
	table_for_each(id, &totals) {
		const struct timeline_sample *total = table_row(&totals, id);
		if (total->value < 0)
			return false;
		if (total->value)
			g_array_append_val(samples, *total);
	}
	return true;
}

static int compare_samples(const void *left, const void *right)
{
	const struct timeline_sample *a = left, *b = right;
	if (a->thread != b->thread)
		return a->thread < b->thread ? -1 : 1;
	return (a->time > b->time) - (a->time < b->time);
}

static int compare_tracks(const void *left, const void *right)
{
	const struct timeline_track *a = left, *b = right;
	return (a->total < b->total) - (a->total > b->total);
}

static void split_into_tracks(struct timeline *timeline, struct profile *profile)
{
	struct timeline_track *track = NULL;
	for (size_t i = 0; i < timeline->samples->len; i++) {
		struct timeline_sample *sample =
			&g_array_index(timeline->samples, struct timeline_sample, i);
		if (!sample->stack)
			sample->stack = profile_cut_root(profile, CUT_FILE_DAMAGED);
		if (!track || track->thread != sample->thread) {
			struct timeline_track next = { .thread = sample->thread,
						       .samples = sample };
			g_array_append_val(timeline->tracks, next);
			track = &g_array_index(timeline->tracks, struct timeline_track,
					       timeline->tracks->len - 1);
		}
		track->count++;
		track->total = metric_combine(METRIC_SUM, track->total, sample->value);
	}
	/* Neither viewer opens a file with no thread. */
	if (!track)
		g_array_set_size(timeline->tracks, 1);
	g_array_sort(timeline->tracks, compare_tracks);
}

struct timeline *timeline_new(const struct query *query, const char *format, GError **error)
{
	if (!export_check_additive(query, format, error))
		return NULL;
	AUTO(timeline) timeline = g_new0(struct timeline, 1);
	timeline->samples = g_array_new(false, false, sizeof(struct timeline_sample));
	timeline->tracks = g_array_new(false, true, sizeof(struct timeline_track));
	timeline->timed =
		query_rule(query) == METRIC_SUM && collect_in_time(query, timeline->samples);
	if (!timeline->timed && !collect_totals(query, timeline->samples)) {
		export_refuse_negative(query, format, error);
		return NULL;
	}
	g_array_sort(timeline->samples, compare_samples);
	split_into_tracks(timeline, query->profile);
	return g_steal_pointer(&timeline);
}

void timeline_free(struct timeline *timeline)
{
	g_array_unref(timeline->samples);
	g_array_unref(timeline->tracks);
	g_free(timeline);
}

const char *timeline_thread_name(const struct profile *profile, uint32_t thread)
{
	const struct thread *row = profile_thread(profile, thread);
	const char *name = *row->name ? row->name : profile_process(profile, row->process)->name;
	return *name ? name : "thread";
}

json_t *timeline_json_text(const char *text)
{
	g_autofree char *valid = text_valid(text);
	return json_string(valid);
}

void timeline_write_json(FILE *out, const char *before, json_t *value)
{
	fputs(before, out);
	json_dumpf(value, out, JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
	json_decref(value);
}
