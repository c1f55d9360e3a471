#include "compat/callgrind/valgrind_files.h"

#include <errno.h>
#include <fcntl.h>

#include "formats/callgrind/callgrind.h"
#include "formats/earlier_export.h"
#include "formats/gap_comments.h"
#include "os/clock.h"
#include "os/private_file.h"
#include "os/replaceable.h"
#include "recording/output_place.h"
#include "text/text.h"

/* Of one process. */
struct written_parts {
	int64_t totals[COUNT_MAX_METRICS];
	char *last_path; /* of the first thread, where threads have a file each */
};

static void free_written_parts(void *pointer)
{
	struct written_parts *written = pointer;
	g_free(written->last_path);
	g_free(written);
}

void valgrind_files_init(struct valgrind_files *files, const struct valgrind_options *options,
			 pid_t first_pid)
{
	*files = (struct valgrind_files){
		.options = options,
		.first_pid = first_pid,
		.started_logs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.written = g_hash_table_new_full(NULL, NULL, NULL, free_written_parts),
	};
}

void valgrind_files_deinit(struct valgrind_files *files)
{
	g_hash_table_unref(files->started_logs);
	g_hash_table_unref(files->written);
}

static const struct replaceable earlier_log = { .test = output_place_is_no_profile,
						.kind = "a log, but a profile",
						.option = "--log-file" };
static const struct replaceable earlier_profile = { .test = earlier_export_matches,
						    .context = "callgrind",
						    .kind = "a Callgrind file",
						    .option = "--callgrind-out-file" };

/* Valgrind too keeps its profiles from other users. */
static FILE *open_profile(const char *path, bool appends)
{
	int fd = private_file_open(path, appends ? O_APPEND : O_TRUNC);
	return fd < 0 ? NULL : fdopen(fd, appends ? "a" : "w");
}

static bool empty_file(const struct replaceable *rule, const char *pattern, pid_t pid,
		       GError **error)
{
	g_autofree char *path = valgrind_expand_name(pattern, pid, NULL);
	if (!replaceable_check(path, rule, error))
		return false;
	FILE *file = rule == &earlier_log ? fopen(path, "we") : open_profile(path, false);
	return (file && !fclose(file)) ||
	       error_set(error, errno, "cannot write %s: %s; choose another file with %s", path,
			 g_strerror(errno), rule->option);
}

bool valgrind_files_start(struct valgrind_files *files, const struct profile *profile,
			  GError **error)
{
	const struct valgrind_options *options = files->options;
	files->events = valgrind_events_list(options, profile);
	return (!options->log_file ||
		empty_file(&earlier_log, options->log_file, files->first_pid, error)) &&
	       empty_file(&earlier_profile, options->output, files->first_pid, error);
}

void valgrind_files_log(struct valgrind_files *files, pid_t pid, const char *text)
{
	const char *pattern = files->options->log_file;
	char *path = pattern ? valgrind_expand_name(pattern, pid, NULL) : NULL;
	FILE *log = path ? fopen(path, g_hash_table_add(files->started_logs, path) ? "we" : "ae")
			 : NULL;
	g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
	for (char **line = lines; *line; line++) {
		g_autofree char *printable = text_printable(*line);
		fprintf(log ?: stderr, "==%d== %s\n", pid, printable);
	}
	if (log)
		fclose(log);
}

static char *path_of(const struct valgrind_options *options, const struct count_part *part)
{
	g_autofree char *base = valgrind_expand_name(options->output, part->process->pid, NULL);
	GString *path = g_string_new(base);
	if (part->trigger && !options->combines_dumps)
		g_string_append_printf(path, ".%u", part->number);
	if (part->thread && !options->combines_dumps)
		g_string_append_printf(path, "-%02u", part->thread);
	return g_string_free(path, false);
}

static void write_file_header(FILE *out, const struct counted_process *process)
{
	g_autofree char *command =
		text_printable(profile_process(process->recording->profile, process->row)->command);
	fprintf(out,
		"# callgrind format\nversion: 1\ncreator: " CALLGRIND_CREATOR "-" TALLY_VERSION
		"\npid: %d\ncmd:  %s\n",
		process->pid, command);
}

static void describe_caches(FILE *out, const struct count_settings *settings)
{
	static const char *const names[CACHE_LEVEL_COUNT] = { "I1", "D1", "LL" };
	for (size_t i = 0; settings->simulates_caches && i < CACHE_LEVEL_COUNT; i++) {
		const struct cache_geometry *cache = &settings->caches[i];
		fprintf(out, "desc: %s cache: %u B, %u B, %u-way associative\n", names[i],
			cache->size, cache->line_size, cache->ways);
	}
}

static void write_part_header(FILE *out, const struct valgrind_files *files,
			      const struct count_part *part)
{
	const struct valgrind_options *options = files->options;
	fprintf(out, "part: %u\n", part->number);
	if (part->thread)
		fprintf(out, "thread: %u\n", part->thread);
	fputc('\n', out);
	describe_caches(out, &options->count.settings);
	g_autofree char *trigger = text_printable(part->trigger ?: "Program termination");
	fprintf(out, "desc: Trigger: %s\n\npositions:%s%s\n", trigger,
		options->style.detail.addresses ? " instr" : "",
		options->style.detail.lines ? " line" : "");
	if (options->time_unit)
		fprintf(out, "event: sysTime : sysTime (elapsed %s)\n",
			options->time_unit == NS_PER_MS	  ? "ms"
			: options->time_unit == NS_PER_US ? "us"
							  : "ns");
	if (options->time_unit == 1)
		fputs("event: sysCpuTime : sysCpuTime (system cpu ns)\n", out);
	g_autofree char *names = valgrind_events_join(&files->events);
	fprintf(out, "events:%s\n", names);
}

static bool write_part(struct valgrind_files *files, const struct count_part *part,
		       const char *path)
{
	struct written_parts *written = g_hash_table_lookup(files->written, part->process);
	bool goes_on = written && files->options->combines_dumps;
	if (!written)
		g_hash_table_insert(files->written, (void *)part->process,
				    written = g_new0(struct written_parts, 1));
	FILE *out = open_profile(path, goes_on);
	if (!out)
		return false;
	if (part->thread <= 1) {
		g_free(written->last_path);
		written->last_path = g_strdup(path);
	}
	if (goes_on)
		fputc('\n', out);
	else
		write_file_header(out, part->process);
	write_part_header(out, files, part);
	AUTO(query) query = query_new(part->process->recording->profile, NULL, NULL, NULL);
	callgrind_write_costs(query, &files->options->style, files->events.columns,
			      files->events.count, out);
	for (size_t i = 0; i < files->events.count; i++)
		cost_add(&written->totals[i], files->events.columns[i].total);
	bool has_failed = ferror(out);
	return !fclose(out) && !has_failed;
}

static void log_failed_write(struct valgrind_files *files, pid_t pid, const char *path)
{
	g_autofree char *message =
		g_strdup_printf("Error: cannot write %s: %s", path, g_strerror(errno));
	valgrind_files_log(files, pid, message);
}

void valgrind_files_write_part(struct valgrind_files *files, const struct count_part *part)
{
	g_autofree char *path = path_of(files->options, part);
	g_autoptr(GError) error = NULL;
	if (!replaceable_check(path, &earlier_profile, &error)) {
		g_autofree char *message = g_strconcat("Error: ", error->message, NULL);
		valgrind_files_log(files, part->process->pid, message);
	} else if (!write_part(files, part, path)) {
		log_failed_write(files, part->process->pid, path);
	}
}

/* The first process stands for the run, since a child that runs uncounted leaves no file. */
static GArray *gaps_of(const struct valgrind_files *files, const struct counted_process *process)
{
	GArray *gaps = gaps_list(process->recording->profile);
	for (size_t i = gaps->len; process->pid != files->first_pid && i--;) {
		if (gaps_at(gaps, i)->process != process->row)
			g_array_remove_index(gaps, i);
	}
	return gaps;
}

/* Some gaps are known only after the last part, where the format allows nothing but comments. */
static bool append_gaps(const struct valgrind_files *files, const struct counted_process *process,
			const char *path)
{
	g_autoptr(GArray) gaps = gaps_of(files, process);
	if (!gaps->len)
		return true;
	FILE *out = open_profile(path, true);
	if (!out)
		return false;
	g_autoptr(GPtrArray) lines = gap_comments_encode(process->recording->profile, gaps);
	for (size_t i = 0; i < lines->len; i++)
		fprintf(out, "%s\n", (char *)lines->pdata[i]);
	bool has_failed = ferror(out);
	return !fclose(out) && !has_failed;
}

void valgrind_files_end_process(struct valgrind_files *files, const struct counted_process *process)
{
	const struct written_parts *written = g_hash_table_lookup(files->written, process);
	if (!written)
		return;
	if (written->last_path && !append_gaps(files, process, written->last_path))
		log_failed_write(files, process->pid, written->last_path);
	bool is_silent = files->options->is_quiet ||
			 (files->options->silences_children && process->pid != files->first_pid);
	if (!is_silent) {
		g_autofree char *summary =
			valgrind_events_summarize(&files->events, written->totals);
		valgrind_files_log(files, process->pid, summary);
	}
	g_hash_table_remove(files->written, process);
}
