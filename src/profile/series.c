#include "profile/series.h"

#include "profile/downtime.h"
#include "profile/merge.h"
#include "profile/series_files.h"

#define ONLY_RUN 1

struct series {
	struct profile *profile;
	GHashTable *processes; /* the latest row of each pid */
	GHashTable *threads;   /* and of each tid */
	uint32_t process_count;
	uint32_t thread_count;
	int64_t shift;
	bool has_joined;
	char *labels;	    /* those of the latest file, as from describe_labels() */
	bool is_relabelled; /* the file that is being added has others */
};

const char *series_of(const struct profile *profile)
{
	return profile_count(profile, PROFILE_RUNS) == ONLY_RUN + 1
		       ? profile_find_setting(profile, ONLY_RUN, SERIES_SETTING)
		       : NULL;
}

bool series_continues(const struct profile *profile, const struct profile *next)
{
	if (!series_of(profile) || g_strcmp0(series_of(profile), series_of(next)))
		return false;
	const struct run *run = profile_run(profile, ONLY_RUN),
			 *sequel = profile_run(next, ONLY_RUN);
	return g_str_equal(run->host, sequel->host) && run->start_ns >= 0 &&
	       sequel->start_ns >= run->start_ns;
}

static bool is_label(const struct setting *setting)
{
	return g_str_has_prefix(setting->name, SERIES_LABEL_PREFIX);
}

static char *describe_labels(const struct profile *profile)
{
	GString *text = g_string_new(NULL);
	table_for_each(id, &profile->tables[PROFILE_SETTINGS]) {
		const struct setting *setting = profile_setting(profile, id);
		if (is_label(setting))
			g_string_append_printf(text, "%s=%s\n", setting->name, setting->value);
	}
	return g_string_free(text, false);
}

/* Gives the processes of `next` its own value of each label that `names` has, which may be empty.
 */
static void label_processes(struct profile *next, const struct profile *names)
{
	table_for_each(setting, &names->tables[PROFILE_SETTINGS]) {
		if (!is_label(profile_setting(names, setting)))
			continue;
		struct label label = { .name = profile_setting(names, setting)->name };
		label.value = profile_find_setting(next, ONLY_RUN, label.name);
		table_for_each(id, &next->tables[PROFILE_PROCESSES]) {
			struct process *process = table_row(&next->tables[PROFILE_PROCESSES], id);
			label.next = process->labels;
			if (!profile_find_label(next, process->labels, label.name))
				process->labels = profile_add_label(next, label);
		}
	}
}

/* The run keeps the settings of its first file, so other labels go with the processes. */
static void carry_labels(struct series *series, struct profile *next)
{
	g_autofree char *first = describe_labels(series->profile);
	g_autofree char *latest = series->labels;
	series->labels = describe_labels(next);
	series->is_relabelled = !g_str_equal(series->labels, latest ?: first);
	if (g_str_equal(series->labels, first))
		return;
	label_processes(next, series->profile);
	label_processes(next, next);
}

struct series *series_new(struct profile *first)
{
	struct series *series = g_new(struct series, 1);
	*series = (struct series){ .profile = first,
				   .processes = g_hash_table_new(NULL, NULL),
				   .threads = g_hash_table_new(NULL, NULL),
				   .process_count = 1,
				   .thread_count = 1 };
	return series;
}

void series_free(struct series *series)
{
	g_hash_table_unref(series->processes);
	g_hash_table_unref(series->threads);
	g_free(series->labels);
	g_free(series);
}

static void note_latest_rows(struct series *series)
{
	const struct profile *profile = series->profile;
	for (uint32_t *id = &series->process_count; *id < profile_count(profile, PROFILE_PROCESSES);
	     ++*id)
		g_hash_table_insert(series->processes,
				    GUINT_TO_POINTER(profile_process(profile, *id)->pid),
				    GUINT_TO_POINTER(*id));
	for (uint32_t *id = &series->thread_count; *id < profile_count(profile, PROFILE_THREADS);
	     ++*id)
		g_hash_table_insert(series->threads,
				    GUINT_TO_POINTER(profile_thread(profile, *id)->tid),
				    GUINT_TO_POINTER(*id));
}

static void shift_life(const struct series *series, int64_t *start, int64_t *end)
{
	cost_add(start, series->shift);
	cost_add(end, *end ? series->shift : 0);
}

static uint32_t place_run(struct series *series, const struct run *sequel)
{
	struct run *run = table_row(&series->profile->tables[PROFILE_RUNS], ONLY_RUN);
	run->duration =
		MAX(run->duration, metric_combine(METRIC_SUM, series->shift, sequel->duration));
	cost_add(&run->lost_samples, sequel->lost_samples);
	cost_add(&run->unsampled_ns, sequel->unsampled_ns);
	run->exit_status = sequel->exit_status;
	run->flags = sequel->flags;
	return ONLY_RUN;
}

static uint32_t place_note(struct series *series, const struct note *note)
{
	table_for_each(id, &series->profile->tables[PROFILE_NOTES]) {
		if (g_str_equal(profile_note(series->profile, id)->text, note->text))
			return id;
	}
	return profile_add_note(series->profile, *note);
}

static uint32_t place_process(struct series *series, struct process *process)
{
	uint32_t id = GPOINTER_TO_UINT(
		g_hash_table_lookup(series->processes, GUINT_TO_POINTER(process->pid)));
	struct process *known = table_row(&series->profile->tables[PROFILE_PROCESSES], id);
	bool lives_on = id && !series->is_relabelled && !process->start && !known->end &&
			g_str_equal(known->name, process->name);
	shift_life(series, &process->start, &process->end);
	if (!lives_on)
		return profile_add_process(series->profile, *process);
	known->end = process->end;
	return id;
}

static uint32_t place_thread(struct series *series, struct thread *thread)
{
	uint32_t id = GPOINTER_TO_UINT(
		g_hash_table_lookup(series->threads, GUINT_TO_POINTER(thread->tid)));
	struct thread *known = table_row(&series->profile->tables[PROFILE_THREADS], id);
	bool lives_on = id && !known->end && known->process == thread->process;
	shift_life(series, &thread->start, &thread->end);
	if (!lives_on)
		return profile_add_thread(series->profile, *thread);
	known->end = thread->end;
	return id;
}

static uint32_t place_gap(struct series *series, struct gap *gap)
{
	shift_life(series, &gap->start, &gap->end);
	return gap->kind == GAP_DOWNTIME ? 0 : profile_add_gap(series->profile, *gap);
}

static uint32_t place_row(void *context, enum profile_table table, void *row)
{
	struct series *series = context;
	switch (table) {
	case PROFILE_RUNS:
		return place_run(series, row);
	case PROFILE_SETTINGS:
		return 0;
	case PROFILE_NOTES:
		return place_note(series, row);
	case PROFILE_PROCESSES:
		return place_process(series, row);
	case PROFILE_THREADS:
		return place_thread(series, row);
	case PROFILE_MARKS:
		cost_add(&((struct mark *)row)->time, series->shift);
		break;
	case PROFILE_POINTS:
		cost_add(&((struct point *)row)->time, series->shift);
		break;
	case PROFILE_SPANS:
		cost_add(&((struct timed_span *)row)->start_ns, series->shift * 1000);
		timed_span_limit(row);
		break;
	case PROFILE_GAPS:
		return place_gap(series, row);
	default:
		break;
	}
	return profile_add(series->profile, table, row);
}

/* A file that was cut may have lost the end of its samples, though not the end of its run. */
static GArray *list_files(const struct profile *profile)
{
	GArray *files = series_files_list(profile, ONLY_RUN);
	if (files && files->len == 1 && profile->incomplete)
		g_array_index(files, struct series_file, 0).flags &= ~RUN_FINISHED;
	return files;
}

static void note_files(struct series *series, const struct profile *next)
{
	if (!series->has_joined) {
		g_autoptr(GArray) first = list_files(series->profile);
		if (!first || first->len == 1)
			series_files_append(series->profile, first);
	}
	series->has_joined = true;
	g_autoptr(GArray) files = list_files(next);
	series_files_append(series->profile, files);
}

bool series_add(struct series *series, struct profile *next, GError **error)
{
	const struct run *run = profile_run(series->profile, ONLY_RUN);
	const struct run *sequel = profile_run(next, ONLY_RUN);
	series->shift = (sequel->start_ns - run->start_ns) / 1000;
	struct merge_rules rules = { .shift = series->shift,
				     .place = place_row,
				     .context = series };
	/* Where two files overlap, time must still tell whose a sample is. */
	if (series_file_follows(run->duration, series->shift,
				metric_combine(METRIC_SUM, series->shift, sequel->duration)))
		rules.earliest = run->duration + 1;
	note_latest_rows(series);
	note_files(series, next);
	carry_labels(series, next);
	downtime_join(series->profile, next, series->shift);
	return profile_merge_with(series->profile, next, &rules, error);
}
