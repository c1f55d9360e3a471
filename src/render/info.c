#include "render/info.h"

#include "profile/gaps.h"
#include "profile/machines.h"
#include "profile/resident.h"
#include "profile/series_files.h"
#include "query/span_list.h"
#include "query/summary.h"
#include "query/titles.h"
#include "render/json_gaps.h"

static json_t *add_list(json_t *object, const char *key)
{
	json_t *list = json_array();
	json_object_set_new(object, key, list);
	return list;
}

static json_t *add_entry(json_t *list)
{
	json_t *entry = json_object();
	json_array_append_new(list, entry);
	return entry;
}

static void set_time(json_t *object, const char *key, int64_t microseconds)
{
	json_set_integer(object, key, CLAMP(microseconds, 0, INT64_MAX / 1000) * 1000);
}

static void describe_run(json_t *entry, const struct profile *profile, uint32_t id)
{
	const struct run *run = profile_run(profile, id);
	json_set_text(entry, "id", run->id);
	json_set_text(entry, "engine", run->engine);
	json_set_text(entry, "command", run->command);
	json_set_text(entry, "host", run->host);
	json_set_text(entry, "machine", machine_of_run(profile, id));
	g_autoptr(GDateTime) epoch = g_date_time_new_from_unix_utc(0);
	g_autoptr(GDateTime) start = g_date_time_add(epoch, run->start_ns / 1000);
	g_autofree char *date =
		run->start_ns && start ? g_date_time_format(start, "%FT%T.%fZ") : NULL;
	if (date)
		json_set_text(entry, "start", date);
	set_time(entry, "duration_ns", run->duration);
	json_object_set_new(entry, "finished", json_boolean(run->flags & RUN_FINISHED));
	if (run->flags & RUN_HAS_EXIT_STATUS)
		json_set_integer(entry, "exit_status", run->exit_status);
	json_object_set_new(
		entry, "stacks",
		json_boolean(!(run->flags & RUN_ARCS_ONLY) || run->flags & RUN_HAS_CONTEXTS));
	json_set_integer(entry, "lost", run->lost_samples);
	json_set_integer(entry, "unsampled_ns", run->unsampled_ns);
	json_object_set_new(entry, "settings", json_object());
	add_list(entry, "notes");
}

static void describe_runs(json_t *runs, const struct profile *profile)
{
	table_for_each(id, &profile->tables[PROFILE_RUNS])
		describe_run(add_entry(runs), profile, id);
	table_for_each(id, &profile->tables[PROFILE_SETTINGS]) {
		const struct setting *setting = profile_setting(profile, id);
		if (g_str_equal(setting->name, SERIES_FILE_SETTING) ||
		    g_str_equal(setting->name, MACHINE_SETTING))
			continue;
		g_autoptr(json_t) name = json_text(setting->name);
		json_set_text(json_object_get(json_array_get(runs, setting->run - 1), "settings"),
			      json_string_value(name), setting->value);
	}
	table_for_each(id, &profile->tables[PROFILE_NOTES]) {
		const struct note *note = profile_note(profile, id);
		json_array_append_new(json_object_get(json_array_get(runs, note->run - 1), "notes"),
				      json_text(note->text));
	}
}

static void describe_metrics(json_t *metrics, struct profile *profile)
{
	static const char *const rules[METRIC_RULE_COUNT] = { "sum", "maximum", "level", "peak" };
	table_for_each(id, &profile->tables[PROFILE_METRICS]) {
		const struct metric *metric = profile_metric(profile, id);
		AUTO(query) query = query_new(profile, metric->name, NULL, NULL);
		struct summary summary;
		summary_compute(query, &summary);
		json_t *entry = add_entry(metrics);
		json_set_text(entry, "name", metric->name);
		json_set_text(entry, "unit", metric->unit);
		json_set_text(entry, "rule", rules[metric->rule]);
		json_object_set_new(entry, "sampled", json_boolean(metric->sampled));
		json_set_integer(entry, "total", summary.total);
		json_set_integer(entry, "truncated", summary.truncated);
		if (metric->rule == METRIC_PEAK)
			json_set_integer(entry, "separate_peaks", summary.processes);
	}
}

static void describe_processes(json_t *processes, struct profile *profile)
{
	table_for_each(id, &profile->tables[PROFILE_PROCESSES]) {
		const struct process *process = profile_process(profile, id);
		json_t *entry = add_entry(processes);
		json_set_integer(entry, "pid", process->pid);
		json_set_text(entry, "name", process->name);
		json_set_text(entry, "command", process->command);
		json_set_text(entry, "title", title_of_process(profile, id));
		add_list(entry, "threads");
	}
	table_for_each(id, &profile->tables[PROFILE_THREADS]) {
		const struct thread *thread = profile_thread(profile, id);
		if (!thread->process)
			continue;
		json_t *process = json_array_get(processes, thread->process - 1);
		json_t *entry = add_entry(json_object_get(process, "threads"));
		json_set_integer(entry, "tid", thread->tid);
		json_set_text(entry, "name", thread->name);
	}
}

static void describe_images(json_t *images, const struct profile *profile)
{
	table_for_each(id, &profile->tables[PROFILE_IMAGES]) {
		const struct image *image = profile_image(profile, id);
		if (image->kind == IMAGE_CUT)
			continue;
		json_t *entry = add_entry(images);
		json_set_text(entry, "name", image->name);
		json_set_text(entry, "path", image->path);
		json_set_text(entry, "build_id", image->build_id);
		json_set_text(entry, "machine", machine_name(image->machine));
	}
}

static void describe_marks(json_t *marks, const struct profile *profile)
{
	table_for_each(id, &profile->tables[PROFILE_MARKS]) {
		const struct mark *mark = profile_mark(profile, id);
		json_t *entry = add_entry(marks);
		json_set_integer(entry, "number", id);
		json_set_text(entry, "name", mark->name);
		set_time(entry, "time_ns", mark->time);
		if (mark->process)
			json_set_integer(entry, "pid",
					 profile_process(profile, mark->process)->pid);
	}
}

static void describe_spans(json_t *names, struct profile *profile)
{
	struct query whole = query_of_all(profile);
	AUTO(span_list) list = span_list_new(&whole, NULL, NULL);
	for (size_t i = 0; i < list->groups->len; i++) {
		const struct span_group *group = span_list_group(list, i);
		json_t *entry = add_entry(names);
		json_set_text(entry, "name", group->name);
		json_set_integer(entry, "count", group->calls);
		json_set_integer(entry, "recorded", (int64_t)group->count);
	}
}

/* The points of one name in one process. Those of different processes never add up. */
struct series {
	const char *name;
	uint64_t process;
	/* not in the key */
	int64_t count;
	const struct point *lowest;
	const struct point *highest;
	const struct point *first;
	const struct point *last;
};

static void describe_one_series(json_t *entry, const struct series *series,
				const struct profile *profile)
{
	bool is_size = g_str_equal(series->name, "heap") || g_str_equal(series->name, "rss") ||
		       g_str_has_prefix(series->name, RESIDENT_SERIES_PREFIX);
	json_set_text(entry, "name", series->name);
	json_set_text(entry, "unit", is_size ? "bytes" : "");
	if (series->process) {
		json_set_integer(entry, "pid", profile_process(profile, series->process)->pid);
		json_set_text(entry, "process", profile_process(profile, series->process)->name);
	}
	json_set_integer(entry, "points", series->count);
	json_set_integer(entry, "minimum", series->lowest->value);
	json_set_integer(entry, "maximum", series->highest->value);
	set_time(entry, "maximum_time_ns", series->highest->time);
	json_set_integer(entry, "first", series->first->value);
	json_set_integer(entry, "last", series->last->value);
	int64_t growth = series->last->value;
	cost_subtract(&growth, series->first->value);
	json_set_integer(entry, "growth", growth);
}

static void describe_series(json_t *list, const struct profile *profile)
{
	SCOPED(table) all;
	table_init(&all, sizeof(struct series), offsetof(struct series, count));
	table_for_each(id, &profile->tables[PROFILE_POINTS]) {
		const struct point *point = profile_point(profile, id);
		struct series first = {
			point->series, point->process, 0, point, point, point, point
		};
		struct series *series = table_row(&all, table_intern(&all, &first));
		series->count++;
		series->lowest = point->value < series->lowest->value ? point : series->lowest;
		series->highest = point->value > series->highest->value ? point : series->highest;
		series->first = point->time < series->first->time ? point : series->first;
		series->last = point->time >= series->last->time ? point : series->last;
	}
	table_for_each(id, &all)
		describe_one_series(add_entry(list), table_row(&all, id), profile);
}

json_t *info_describe(struct profile *profile)
{
	json_t *info = json_object();
	describe_runs(add_list(info, "runs"), profile);
	describe_metrics(add_list(info, "metrics"), profile);
	describe_processes(add_list(info, "processes"), profile);
	describe_images(add_list(info, "images"), profile);
	describe_marks(add_list(info, "marks"), profile);
	describe_spans(add_list(info, "spans"), profile);
	describe_series(add_list(info, "series"), profile);
	g_autoptr(GArray) gaps = gaps_list(profile);
	g_autoptr(GArray) sentences = gaps_describe(profile, gaps);
	json_object_set_new(info, "gaps", json_gap_list(sentences));
	json_object_set_new(info, "warnings", json_text_list(profile->warnings));
	return info;
}
