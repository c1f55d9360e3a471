#include "render/info.h"

#include "query/summary.h"
#include "render/grid.h"
#include "render/units.h"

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

static void describe_run(json_t *entry, const struct run *run)
{
	json_set_text(entry, "id", run->id);
	json_set_text(entry, "engine", run->engine);
	json_set_text(entry, "command", run->command);
	json_set_text(entry, "host", run->host);
	g_autoptr(GDateTime) start = g_date_time_new_from_unix_utc(run->start_ns / 1000000000);
	g_autofree char *date = run->start_ns && start ? g_date_time_format_iso8601(start) : NULL;
	if (date)
		json_set_text(entry, "start", date);
	set_time(entry, "duration_ns", run->duration);
	json_object_set_new(entry, "finished", json_boolean(run->flags & RUN_FINISHED));
	if (run->flags & RUN_HAS_EXIT_STATUS)
		json_set_integer(entry, "exit_status", run->exit_status);
	json_object_set_new(entry, "stacks", json_boolean(!(run->flags & RUN_ARCS_ONLY)));
	json_set_integer(entry, "lost", run->lost_samples);
	json_set_integer(entry, "unsampled_ns", run->unsampled_ns);
	json_object_set_new(entry, "settings", json_object());
	add_list(entry, "notes");
}

static void describe_runs(json_t *runs, const struct profile *profile)
{
	table_for_each(id, &profile->tables[PROFILE_RUNS])
		describe_run(add_entry(runs), profile_run(profile, id));
	table_for_each(id, &profile->tables[PROFILE_SETTINGS]) {
		const struct setting *setting = profile_setting(profile, id);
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
	}
}

static void describe_processes(json_t *processes, const struct profile *profile)
{
	table_for_each(id, &profile->tables[PROFILE_PROCESSES]) {
		const struct process *process = profile_process(profile, id);
		json_t *entry = add_entry(processes);
		json_set_integer(entry, "pid", process->pid);
		json_set_text(entry, "name", process->name);
		json_set_text(entry, "command", process->command);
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
	}
}

json_t *info_describe(struct profile *profile)
{
	json_t *info = json_object();
	describe_runs(add_list(info, "runs"), profile);
	describe_metrics(add_list(info, "metrics"), profile);
	describe_processes(add_list(info, "processes"), profile);
	describe_images(add_list(info, "images"), profile);
	json_t *marks = add_list(info, "marks");
	table_for_each(id, &profile->tables[PROFILE_MARKS]) {
		json_t *entry = add_entry(marks);
		json_set_text(entry, "name", profile_mark(profile, id)->name);
		set_time(entry, "time_ns", profile_mark(profile, id)->time);
	}
	json_object_set_new(info, "warnings", json_text_list(profile->warnings));
	return info;
}

static const char *text_of(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));
	return text ? text : "";
}

static int64_t number_of(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

static void add_fact(struct grid *grid, const char *name, const char *value)
{
	if (!*value)
		return;
	grid_add(grid, INK_DIM, name);
	grid_add(grid, INK_PLAIN, value);
}

static void add_amount(struct grid *grid, const char *name, int64_t value, const char *unit)
{
	add_fact(grid, name, value ? units_value(value, unit).text : "");
}

static void print_run(const json_t *run, const struct terminal *terminal)
{
	AUTO(grid) grid = grid_new();
	grid_add_column(grid, "", GRID_LEFT);
	grid_add_column(grid, "", GRID_LEFT);
	add_fact(grid, "command", text_of(run, "command"));
	add_fact(grid, "made by", text_of(run, "engine"));
	add_fact(grid, "host", text_of(run, "host"));
	add_fact(grid, "started", text_of(run, "start"));
	add_amount(grid, "duration", number_of(run, "duration_ns"), "ns");
	if (json_object_get(run, "exit_status"))
		add_fact(grid, "exit status", units_count(number_of(run, "exit_status")).text);
	add_fact(grid, "finished", json_is_true(json_object_get(run, "finished")) ? "" : "no");
	add_fact(grid, "calls",
		 json_is_true(json_object_get(run, "stacks")) ? "" : "arcs, no stacks");
	json_t *settings = json_object_get(run, "settings");
	for (void *at = json_object_iter(settings); at; at = json_object_iter_next(settings, at))
		add_fact(grid, json_object_iter_key(at),
			 json_string_value(json_object_iter_value(at)));
	add_amount(grid, "lost samples", number_of(run, "lost"), "count");
	add_amount(grid, "unsampled kernel time", number_of(run, "unsampled_ns"), "ns");
	const json_t *notes = json_object_get(run, "notes");
	for (size_t i = 0; i < json_array_size(notes); i++)
		add_fact(grid, "note", json_string_value(json_array_get(notes, i)));
	grid_print(grid, terminal);
}

static void add_metric(struct grid *grid, const json_t *metric)
{
	int64_t total = number_of(metric, "total");
	grid_add(grid, INK_PLAIN, text_of(metric, "name"));
	grid_add(grid, INK_PLAIN, units_value(total, text_of(metric, "unit")).text);
	grid_add(grid, INK_PLAIN,
		 units_share(share_of(number_of(metric, "truncated"), total)).text);
	grid_add(grid, INK_PLAIN, text_of(metric, "rule"));
}

static void add_process(struct grid *grid, const json_t *process)
{
	g_autofree char *pid = g_strdup_printf("%" G_GINT64_FORMAT, number_of(process, "pid"));
	int64_t threads = (int64_t)json_array_size(json_object_get(process, "threads"));
	grid_add(grid, INK_PLAIN, text_of(process, "name"));
	grid_add(grid, INK_PLAIN, pid);
	grid_add(grid, INK_PLAIN, units_count(threads).text);
	grid_add(grid, INK_PLAIN, text_of(process, "command"));
}

static void add_image(struct grid *grid, const json_t *image)
{
	grid_add(grid, INK_PLAIN, text_of(image, "name"));
	grid_add(grid, INK_PLAIN, text_of(image, "build_id"));
	grid_add(grid, INK_PLAIN, text_of(image, "path"));
}

static void add_mark(struct grid *grid, const json_t *mark)
{
	grid_add(grid, INK_PLAIN, text_of(mark, "name"));
	grid_add(grid, INK_PLAIN, units_value(number_of(mark, "time_ns"), "ns").text);
}

static const struct section {
	const char *key;
	void (*add_row)(struct grid *grid, const json_t *entry);
	const char *headings[5];
	enum grid_align aligns[4];
} sections[] = {
	{ "metrics",
	  add_metric,
	  { "metric", "total", "truncated", "rule" },
	  { GRID_LEFT, GRID_RIGHT, GRID_RIGHT, GRID_LEFT } },
	{ "processes",
	  add_process,
	  { "process", "pid", "threads", "command" },
	  { GRID_LEFT, GRID_RIGHT, GRID_RIGHT, GRID_NAME } },
	{ "images",
	  add_image,
	  { "image", "build id", "path" },
	  { GRID_LEFT, GRID_LEFT, GRID_NAME } },
	{ "marks", add_mark, { "mark", "time" }, { GRID_LEFT, GRID_RIGHT } },
};

static size_t shown_count(const json_t *list, size_t max_rows)
{
	return max_rows ? MIN(max_rows, json_array_size(list)) : json_array_size(list);
}

static void print_rest(const json_t *list, size_t shown, const struct terminal *terminal)
{
	if (shown < json_array_size(list))
		fprintf(terminal->out, "  … and %zu more, which --all shows\n",
			json_array_size(list) - shown);
}

void info_print(const json_t *info, size_t max_rows, const struct terminal *terminal)
{
	const json_t *runs = json_object_get(info, "runs");
	for (size_t i = 0; i < shown_count(runs, max_rows); i++) {
		fputs(i ? "\n" : "", terminal->out);
		print_run(json_array_get(runs, i), terminal);
	}
	print_rest(runs, shown_count(runs, max_rows), terminal);

	for (size_t i = 0; i < G_N_ELEMENTS(sections); i++) {
		const struct section *section = &sections[i];
		const json_t *list = json_object_get(info, section->key);
		size_t shown = shown_count(list, section->add_row == add_metric ? 0 : max_rows);
		if (!shown)
			continue;
		AUTO(grid) grid = grid_new();
		for (size_t column = 0; section->headings[column]; column++)
			grid_add_column(grid, section->headings[column], section->aligns[column]);
		for (size_t row = 0; row < shown; row++)
			section->add_row(grid, json_array_get(list, row));
		fputc('\n', terminal->out);
		grid_print(grid, terminal);
		print_rest(list, shown, terminal);
	}
}
