#include "daemon/stint.h"

#include <errno.h>
#include <unistd.h>

#include "daemon/store.h"
#include "fleet/labels.h"
#include "formats/folder.h"
#include "os/clock.h"
#include "profile/series.h"

/* Retention deletes whole files, so each must be a small part of what may be kept. */
#define LEAST_FILE_COUNT 4

static void set_series(const struct stint *stint, const char *scope)
{
	struct recording *recording = stint->recording;
	const char *tag = stint->plan.tag;
	const char *events = profile_find_setting(recording->profile, recording->run, "event");
	const char *rate = profile_find_setting(recording->profile, recording->run, "frequency");
	g_autofree char *series = g_strdup_printf("%s; %s Hz; %s%s%s", events, rate ?: "-", scope,
						  tag ? "; " : "", tag ?: "");
	recording_set(recording, SERIES_SETTING, series);
	if (tag)
		recording_set(recording, "tag", tag);
}

/* In the file, so that one which waits across a new release keeps the old version. */
static void set_labels(const struct stint *stint)
{
	for (char **label = stint->plan.labels; label && *label; label++) {
		g_auto(GStrv) parts = g_strsplit(*label, "=", 2);
		g_autofree char *name = g_strconcat(SERIES_LABEL_PREFIX, parts[0], NULL);
		recording_set(stint->recording, name, parts[1]);
	}
}

struct stint *stint_new(const struct settings *settings, const char *folder, GError **error)
{
	AUTO(stint) stint = g_new0(struct stint, 1);
	settings_override(&stint->settings, settings);
	if (!plan_init(&stint->plan, &stint->settings, error))
		return NULL;
	const struct plan *plan = &stint->plan;
	g_autofree char *scope = targets_describe_filter(&plan->sampler.targets.filter);
	stint->name = folder_name_file();
	g_autofree char *path = g_build_filename(folder, stint->name, NULL);
	stint->recording = recording_new("record", scope, path, plan->debug_folders, error);
	if (!stint->recording)
		return NULL;
	fchmod(stint->recording->output.fd, STORE_UNPUBLISHED_MODE);
	stint->engine = sampler_new(stint->recording, &plan->sampler, &stint->caveat, error);
	if (!stint->engine)
		return NULL;
	set_series(stint, scope);
	set_labels(stint);
	series_files_declare(stint->recording->profile);
	return g_steal_pointer(&stint);
}

void stint_free(struct stint *stint)
{
	g_clear_pointer(&stint->engine, engine_free);
	g_clear_pointer(&stint->recording, recording_free);
	plan_deinit(&stint->plan);
	settings_deinit(&stint->settings);
	g_free(stint->name);
	g_free(stint->caveat);
	g_free(stint);
}

/* No reader ever meets a file without its header and its settings. */
bool stint_publish(struct stint *stint, GError **error)
{
	struct output_file *output = &stint->recording->output;
	if (!recording_flush_all(stint->recording, error))
		return false;
	fchmod(output->fd, 0600);
	folder_hold_file(output->fd);
	return output_file_publish(output, error);
}

bool stint_is_due(const struct stint *stint)
{
	const struct plan *plan = &stint->plan;
	int64_t age = clock_now() - stint->recording->start;
	int64_t size = (int64_t)profile_writer_size(stint->recording->writer);
	return age >= NS_PER_SECOND &&
	       (age >= plan->rotation ||
		(plan->max_age && age >= plan->max_age / LEAST_FILE_COUNT) ||
		(plan->max_size && size >= plan->max_size / LEAST_FILE_COUNT) ||
		recording_is_large(stint->recording));
}

void stint_stop(struct stint *stint)
{
	stint->engine->stop(stint->engine);
	stint->stopped_at = clock_now();
	struct run *run = recording_change_run(stint->recording);
	run->duration = recording_time(stint->recording, stint->stopped_at);
	run->flags |= RUN_FINISHED;
	series_files_declare(stint->recording->profile);
	/* The rest may take a while, and a kill must not cost these samples. */
	recording_flush_all(stint->recording, NULL);
	g_clear_pointer(&stint->engine, engine_free);
}

bool stint_sync(struct stint *stint, bool is_last, GError **error)
{
	const struct output_file *output = &stint->recording->output;
	return (is_last ? recording_finish : recording_flush_all)(stint->recording, error) &&
	       (!fdatasync(output->fd) ||
		error_set(error, errno, "cannot write %s: %s", output->path, g_strerror(errno)));
}
