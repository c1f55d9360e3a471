#include "profile/series_files.h"

#include <inttypes.h>
#include <string.h>

#define ONLY_RUN 1
#define MAX_OVERLAP G_TIME_SPAN_MINUTE
#define NUMBER_COUNT 5

static struct series_file describe(const struct profile *profile, uint32_t run)
{
	const struct run *row = profile_run(profile, run);
	struct series_file file = { .start_ns = row->start_ns,
				    .duration = row->duration,
				    .lost_samples = row->lost_samples,
				    .flags = row->flags };
	g_strlcpy(file.id, row->id, sizeof(file.id));
	table_for_each(id, &profile->tables[PROFILE_SETTINGS]) {
		const struct setting *setting = profile_setting(profile, id);
		if (setting->run == run && g_str_has_prefix(setting->name, SERIES_LABEL_PREFIX))
			file.labels_hash +=
				g_str_hash(setting->name) * (g_str_hash(setting->value) * 2 + 1);
	}
	return file;
}

static void add_line(struct profile *profile, const char *line)
{
	profile_add_setting(
		profile,
		(struct setting){ .name = SERIES_FILE_SETTING, .value = line, .run = ONLY_RUN });
}

static void add_file(struct profile *profile, const struct series_file *file)
{
	g_autofree char *line = g_strdup_printf("%" PRId64 " %" PRId64 " %" PRId64 " %u %u %s",
						file->start_ns, file->duration, file->lost_samples,
						file->flags, file->labels_hash, file->id);
	add_line(profile, line);
}

static bool parse_file(const char *line, struct series_file *file)
{
	g_auto(GStrv) words = g_strsplit(line, " ", NUMBER_COUNT + 1);
	gint64 numbers[NUMBER_COUNT];
	if (g_strv_length(words) != NUMBER_COUNT + 1)
		return false;
	for (size_t i = 0; i < NUMBER_COUNT; i++) {
		if (!g_ascii_string_to_signed(words[i], 10, 0, INT64_MAX, &numbers[i], NULL))
			return false;
	}
	*file = (struct series_file){ .start_ns = numbers[0],
				      .duration = numbers[1],
				      .lost_samples = numbers[2],
				      .flags = numbers[3],
				      .labels_hash = numbers[4] };
	g_strlcpy(file->id, words[NUMBER_COUNT], sizeof(file->id));
	return true;
}

void series_files_declare(struct profile *profile)
{
	struct series_file file = describe(profile, ONLY_RUN);
	add_file(profile, &file);
}

void series_files_append(struct profile *profile, const GArray *files)
{
	if (!files)
		add_line(profile, "unknown");
	for (size_t i = 0; files && i < files->len; i++)
		add_file(profile, series_files_at(files, i));
}

int64_t series_file_start(const struct series_file *file, const struct run *run)
{
	return (file->start_ns - MAX(run->start_ns, 0)) / 1000;
}

int64_t series_file_end(const struct series_file *file, const struct run *run)
{
	return metric_combine(METRIC_SUM, series_file_start(file, run), file->duration);
}

bool series_file_follows(int64_t earlier_end, int64_t start, int64_t end)
{
	return end > earlier_end && earlier_end <= metric_combine(METRIC_SUM, start, MAX_OVERLAP);
}

GArray *series_files_list(const struct profile *profile, uint32_t run)
{
	g_autoptr(GArray) files = g_array_new(false, false, sizeof(struct series_file));
	table_for_each(id, &profile->tables[PROFILE_SETTINGS]) {
		const struct setting *setting = profile_setting(profile, id);
		struct series_file file;
		if (setting->run != run || !g_str_equal(setting->name, SERIES_FILE_SETTING))
			continue;
		if (!parse_file(setting->value, &file))
			return NULL;
		/* A file is declared anew as it grows. */
		if (files->len && g_str_equal(file.id, series_files_at(files, files->len - 1)->id))
			g_array_set_size(files, files->len - 1);
		g_array_append_val(files, file);
	}
	if (!files->len)
		return NULL;
	struct series_file *last = &g_array_index(files, struct series_file, files->len - 1);
	if (files->len == 1 && !(last->flags & RUN_FINISHED))
		*last = describe(profile, run);
	/* An earlier release joins files without listing them, and then the run lasts longer. */
	const struct run *row = profile_run(profile, run);
	return series_file_end(last, row) >= row->duration ? g_steal_pointer(&files) : NULL;
}
