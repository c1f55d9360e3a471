#include "compat/callgrind/valgrind_files.h"

#include <errno.h>
#include <fcntl.h>

#include "formats/callgrind/callgrind.h"
#include "formats/earlier_export.h"
#include "os/clock.h"
#include "os/private_file.h"
#include "os/replaceable.h"
#include "recording/output_place.h"
#include "text/text.h"

void valgrind_files_init(struct valgrind_files *files, const struct valgrind_options *options,
			 pid_t first_pid)
{
	*files = (struct valgrind_files){ options, .first_pid = first_pid,
					  g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
								NULL),
					  g_hash_table_new_full(NULL, NULL, NULL, g_free) };
}

void valgrind_files_deinit(struct valgrind_files *files)
{
	g_hash_table_unref(files->started_logs);
	g_hash_table_unref(files->totals);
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
	int64_t *totals = g_hash_table_lookup(files->totals, part->process);
	bool goes_on = totals && files->options->combines_dumps;
	if (!totals)
		g_hash_table_insert(files->totals, (void *)part->process,
				    totals = g_new0(int64_t, COUNT_MAX_METRICS));
	FILE *out = open_profile(path, goes_on);
	if (!out)
		return false;
	if (goes_on)
		fputc('\n', out);
	else
		write_file_header(out, part->process);
	write_part_header(out, files, part);
	AUTO(query) query = query_new(part->process->recording->profile, NULL, NULL, NULL);
	callgrind_write_costs(query, &files->options->style, files->events.columns,
			      files->events.count, out);
	for (size_t i = 0; i < files->events.count; i++)
		cost_add(&totals[i], files->events.columns[i].total);
	bool has_failed = ferror(out);
	return !fclose(out) && !has_failed;
}

void valgrind_files_write_part(struct valgrind_files *files, const struct count_part *part)
{
	g_autofree char *path = path_of(files->options, part);
	g_autoptr(GError) error = NULL;
	if (replaceable_check(path, &earlier_profile, &error) && write_part(files, part, path))
		return;
	g_autofree char *message =
		error ? g_strdup_printf("Error: %s", error->message)
		      : g_strdup_printf("Error: cannot write %s: %s", path, g_strerror(errno));
	valgrind_files_log(files, part->process->pid, message);
}

void valgrind_files_end_process(struct valgrind_files *files, const struct counted_process *process)
{
	const int64_t *totals = g_hash_table_lookup(files->totals, process);
	bool is_silent = files->options->is_quiet ||
			 (files->options->silences_children && process->pid != files->first_pid);
	if (totals && !is_silent) {
		g_autofree char *summary = valgrind_events_summarize(&files->events, totals);
		valgrind_files_log(files, process->pid, summary);
	}
	g_hash_table_remove(files->totals, process);
}
