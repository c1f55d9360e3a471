#include "recording/recording.h"

#include <errno.h>
#include <string.h>

#include "os/clock.h"
#include "os/pages.h"
#include "os/parallel_job.h"
#include "os/private_file.h"
#include "profile/gaps.h"
#include "profile/machines.h"
#include "recording/output_place.h"

/*
 * Samples are written one flush late, by when their locations have names, so that a file cut short
 * reads well to its end. A sample is thus in the file within two of these intervals.
 */
#define FLUSH_INTERVAL (333 * NS_PER_MS)

#define RELEASE_TIMEOUT (250 * NS_PER_MS)
#define LARGE_TABLES_SIZE (16 << 20)
#define MAX_CLOCK_READINGS 8
#define MAX_CLOCK_SKEW (20 * NS_PER_US)
#define MAX_NOTES 16
#define SAMPLE_WORDS (sizeof(struct sample) / sizeof(int64_t))

static uint32_t add_run(struct profile *profile, const char *engine, const char *command)
{
	g_autofree char *id = g_uuid_string_random();
	struct run run = {
		.id = id,
		.engine = engine,
		.command = command,
		.host = g_get_host_name(),
		.traits = RUN_STATES_GAPS,
	};
	return profile_add_run(profile, run);
}

/* The namer keeps a file open until it has answered all requests about it. */
static void release_files(void *recording)
{
	recording_wait_for_names(recording, RELEASE_TIMEOUT);
}

struct recording *recording_new(const char *engine, const char *command, const char *path,
				char **debug_folders, GError **error)
{
	struct output_file output;
	if (!output_file_init_as_own(&output, path, error)) {
		output_file_deinit(&output);
		return NULL;
	}
	struct profile *profile = profile_new();
	struct recording *recording = g_new0(struct recording, 1);
	recording->profile = profile;
	recording->output = output;
	recording->writer = profile_writer_new(profile, output.fd, path);
	recording->run = add_run(profile, engine, command);
	recording->search.folders = g_strdupv(debug_folders);
	recording->modules = modules_new(profile, &recording->search);
	recording->tasks = tasks_new(profile, recording->run, recording->start, recording->modules);
	recording_restart_clock(recording);
	recording->hot_code = hot_code_new(profile, recording->modules);
	recording->namer = namer_new(profile, hot_code_set_bounds, recording->hot_code);
	modules_set_release(recording->modules, release_files, recording);
	recording->sites = sites_new(profile, recording->modules, recording->namer);
	recording->python_codes = python_codes_new(profile);
	recording->fresh_samples = g_array_new(false, false, sizeof(int64_t));
	recording->ripe_samples = g_array_new(false, false, sizeof(int64_t));
	recording->warnings = g_ptr_array_new_with_free_func(g_free);
	recording->told_gaps = g_hash_table_new(NULL, NULL);
	recording_set(recording, "recorder", "tally " TALLY_VERSION);
	recording_set(recording, MACHINE_SETTING, machine_name(machine_of_host()));
	if (!geteuid())
		recording_set(recording, ROOT_SETTING, "yes");
	return recording;
}

void recording_free(struct recording *recording)
{
	namer_free(recording->namer);
	python_codes_free(recording->python_codes);
	sites_free(recording->sites);
	hot_code_free(recording->hot_code);
	tasks_free(recording->tasks);
	modules_free(recording->modules);
	g_strfreev(recording->search.folders);
	g_array_unref(recording->fresh_samples);
	g_array_unref(recording->ripe_samples);
	g_ptr_array_unref(recording->warnings);
	g_hash_table_unref(recording->told_gaps);
	g_clear_error(&recording->failure);
	profile_writer_free(recording->writer);
	g_clear_pointer(&recording->guard, output_guard_free);
	output_file_deinit(&recording->output);
	profile_free(recording->profile);
	g_free(recording);
}

struct run *recording_change_run(struct recording *recording)
{
	return profile_change(recording->profile, PROFILE_RUNS, recording->run);
}

void recording_set(struct recording *recording, const char *name, const char *value)
{
	profile_add_setting(recording->profile, (struct setting){ name, value, recording->run });
}

/* Returns whether the note is new. */
static bool add_note(struct recording *recording, const char *text)
{
	size_t count = profile_count(recording->profile, PROFILE_NOTES) - 1;
	if (count >= MAX_NOTES)
		text = "Further notes are left out.";
	table_for_each(id, &recording->profile->tables[PROFILE_NOTES]) {
		if (g_str_equal(profile_note(recording->profile, id)->text, text))
			return false;
	}
	profile_add_note(recording->profile, (struct note){ text, recording->run });
	return count < MAX_NOTES;
}

void recording_note(struct recording *recording, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	add_note(recording, text);
}

void recording_warn(struct recording *recording, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	if (add_note(recording, text))
		g_ptr_array_add(recording->warnings, g_steal_pointer(&text));
}

static void warn_of_jit(void *recording, const char *line)
{
	recording_warn(recording, "%s", line);
}

void recording_follow_jit(struct recording *recording)
{
	tasks_follow_jit(recording->tasks, (struct jit_settings){ .runtime = recording->runtime,
								  .warn = warn_of_jit,
								  .context = recording });
}

uint32_t recording_gap(struct recording *recording, struct gap gap)
{
	gap.run = recording->run;
	return profile_add_gap(recording->profile, gap);
}

void recording_gap_once(struct recording *recording, struct gap gap)
{
	struct profile *profile = recording->profile;
	table_for_each(id, &profile->tables[PROFILE_GAPS]) {
		const struct gap *known = profile_gap(profile, id);
		if (known->kind == gap.kind && known->process == gap.process &&
		    known->subject == profile_string(profile, gap.subject) &&
		    known->reason == profile_string(profile, gap.reason))
			return;
	}
	recording_gap(recording, gap);
}

uint32_t recording_warn_of_gap(struct recording *recording, struct gap gap)
{
	uint32_t row = recording_gap(recording, gap);
	g_autoptr(GArray) alone = g_array_new(false, false, sizeof(struct gap));
	g_array_append_vals(alone, profile_gap(recording->profile, row), 1);
	gaps_at(alone, 0)->size = 0;
	g_autoptr(GArray) sentences = gaps_describe(recording->profile, alone);
	const char *text = profile_string(recording->profile, gap_sentences_at(sentences, 0)->text);
	if (g_hash_table_size(recording->told_gaps) < MAX_NOTES &&
	    g_hash_table_add(recording->told_gaps, (char *)text))
		g_ptr_array_add(recording->warnings, g_strdup(text));
	return row;
}

int64_t recording_moment(struct recording *recording)
{
	int64_t now = recording_time(recording, clock_now());
	return recording->last_moment = MAX(now, recording->last_moment + 1);
}

uint32_t recording_mark(struct recording *recording, const char *name, uint32_t process)
{
	return recording_mark_at(recording, name, process, recording_moment(recording));
}

uint32_t recording_mark_at(struct recording *recording, const char *name, uint32_t process,
			   int64_t time)
{
	g_autofree char *numbered =
		g_strdup_printf("mark-%u", profile_count(recording->profile, PROFILE_MARKS));
	struct mark mark = { *name ? name : numbered, time, process };
	return profile_add_mark(recording->profile, mark);
}

int64_t recording_time(const struct recording *recording, int64_t time)
{
	return MAX(time - recording->start, 0) / NS_PER_US;
}

static size_t metric_count(const struct recording *recording)
{
	return profile_count(recording->profile, PROFILE_METRICS) - 1;
}

void recording_add_sample(struct recording *recording, const struct sample *sample,
			  const int64_t *values)
{
	g_array_append_vals(recording->fresh_samples, sample, SAMPLE_WORDS);
	g_array_append_vals(recording->fresh_samples, values, metric_count(recording));
	hot_code_count(recording->hot_code,
		       profile_stack(recording->profile, sample->stack)->location);
}

static void release_ripe_samples(struct recording *recording)
{
	GArray *ripe = recording->ripe_samples;
	for (size_t at = 0; at < ripe->len; at += SAMPLE_WORDS + metric_count(recording)) {
		struct sample sample;
		memcpy(&sample, &g_array_index(ripe, int64_t, at), sizeof(sample));
		samples_add(recording->profile, &sample,
			    &g_array_index(ripe, int64_t, at + SAMPLE_WORDS));
	}
	recording->ripe_samples = recording->fresh_samples;
	recording->fresh_samples = g_array_set_size(ripe, 0);
}

uint32_t recording_add_metric(struct recording *recording, struct metric metric)
{
	/* The samples that wait have a value for each of the metrics so far. */
	release_ripe_samples(recording);
	release_ripe_samples(recording);
	return profile_add_metric(recording->profile, metric);
}

static void forget_rows(struct profile *profile, enum profile_table id)
{
	struct table *table = &profile->tables[id];
	pages_discard(table->rows, (size_t)table->count * table->row_size);
}

/* Each process adds rows for all the code that it ran, which is gigabytes for a large build. */
static void forget_calls(struct profile *profile)
{
	static const enum profile_table tables[] = { PROFILE_ARCS, PROFILE_ARC_COSTS, PROFILE_JUMPS,
						     PROFILE_CONTEXT_COSTS };
	for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
		forget_rows(profile, tables[i]);
}

static bool write_with(struct recording *recording,
		       bool (*write)(struct profile_writer *writer, GError **error), GError **error)
{
	if (recording->guard)
		output_guard_before_write(recording->guard);
	bool is_written = write(recording->writer, error);
	if (recording->guard)
		output_guard_after_write(recording->guard);
	return is_written;
}

void recording_restart_clock(struct recording *recording)
{
	/* Times from a program's own log rest on these two agreeing. */
	for (int attempt = 0; attempt < MAX_CLOCK_READINGS; attempt++) {
		recording->start = clock_now();
		recording_change_run(recording)->start_ns = clock_read(CLOCK_REALTIME);
		if (clock_now() - recording->start < MAX_CLOCK_SKEW)
			break;
	}
	tasks_set_start(recording->tasks, recording->start);
}

void recording_start_file(struct recording *recording)
{
	struct output_file *output = &recording->output;
	if (output->is_stream)
		return;
	private_file_protect(output->fd);
	output->job = parallel_job_identify();
	if (output->job)
		recording_set(recording, PARALLEL_JOB_SETTING, output->job);
	/* A failure is reported with the next write. */
	write_with(recording, profile_writer_flush, &recording->failure);
}

bool recording_publish(struct recording *recording, GError **error)
{
	struct output_file *output = &recording->output;
	if (output->is_stream || recording->failure)
		return true;
	g_autofree char *path = g_strdup(output->path);
	g_autoptr(GError) cause = NULL;
	/* A command that was quick to remove the spare file leaves the rest to the guard. */
	if (!output_file_publish(output, &cause) && cause->code == ENOENT) {
		g_clear_error(&cause);
		g_free(output->path);
		output->path = g_steal_pointer(&path);
	}
	if (output->is_beside) {
		recording_set(recording, OUTPUT_PLACE_SHARED_SETTING, "yes");
		write_with(recording, profile_writer_flush, &recording->failure);
	}
	recording->guard = output_guard_new(output);
	return !cause || error_set(error, cause->code, "%s", cause->message);
}

static bool flush(struct recording *recording, GError **error)
{
	recording->flushed_at = clock_now();
	modules_tick(recording->modules);
	namer_collect(recording->namer);
	hot_code_store(recording->hot_code, false);
	release_ripe_samples(recording);
	if (!(profile_run(recording->profile, recording->run)->flags & RUN_FINISHED))
		recording_change_run(recording)->duration =
			recording_time(recording, recording->flushed_at);
	if (!recording->failure &&
	    write_with(recording, profile_writer_flush, &recording->failure)) {
		if (recording->forgets_written_calls)
			forget_calls(recording->profile);
		forget_rows(recording->profile, PROFILE_SPANS);
		return true;
	}
	g_propagate_error(error, g_error_copy(recording->failure));
	return false;
}

bool recording_tick(struct recording *recording, GError **error)
{
	namer_submit_if_due(recording->namer);
	tasks_watch_commands(recording->tasks);
	return clock_now() - recording->flushed_at < FLUSH_INTERVAL || flush(recording, error);
}

bool recording_is_large(const struct recording *recording)
{
	size_t size = recording->profile->string_bytes;
	for (size_t i = 0; i < PROFILE_TABLE_COUNT; i++)
		size += (size_t)recording->profile->tables[i].count *
			(recording->profile->tables[i].row_size + 2 * sizeof(struct table_slot));
	return size > LARGE_TABLES_SIZE;
}

void recording_gather(struct recording *recording)
{
	modules_tick(recording->modules);
	namer_wait_for_symbols(recording->namer);
	profile_name_remaining(recording->profile);
	release_ripe_samples(recording);
	release_ripe_samples(recording);
	samples_seal(recording->profile);
}

bool recording_wait_for_names(struct recording *recording, int64_t timeout_ns)
{
	return namer_wait(recording->namer, timeout_ns / NS_PER_US);
}

bool recording_flush_all(struct recording *recording, GError **error)
{
	release_ripe_samples(recording);
	return flush(recording, error);
}

bool recording_finish(struct recording *recording, GError **error)
{
	namer_collect(recording->namer);
	hot_code_store(recording->hot_code, true);
	return recording_flush_all(recording, error) &&
	       write_with(recording, profile_writer_finish, error);
}
