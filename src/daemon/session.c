#include "daemon/session.h"

#include <errno.h>
#include <unistd.h>

#include "daemon/store.h"
#include "fleet/labels.h"
#include "formats/folder.h"
#include "os/clock.h"
#include "profile/series.h"

/* Retention deletes whole files, so each must be a small part of what may be kept. */
#define LEAST_FILE_COUNT 4

static void set_series(const struct daemon_session *session, const char *scope)
{
	struct recording *recording = session->recording;
	const char *tag = session->plan.tag;
	const char *events = profile_find_setting(recording->profile, recording->run, "event");
	const char *rate = profile_find_setting(recording->profile, recording->run, "frequency");
	g_autofree char *series = g_strdup_printf("%s; %s Hz; %s%s%s", events, rate ?: "-", scope,
						  tag ? "; " : "", tag ?: "");
	recording_set(recording, SERIES_SETTING, series);
	if (tag)
		recording_set(recording, "tag", tag);
}

/* In the file, so that one which waits across a new release keeps the old version. */
static void set_labels(const struct daemon_session *session)
{
	for (char **label = session->plan.labels; label && *label; label++) {
		g_auto(GStrv) parts = g_strsplit(*label, "=", 2);
		g_autofree char *name = g_strconcat(SERIES_LABEL_PREFIX, parts[0], NULL);
		recording_set(session->recording, name, parts[1]);
	}
}

struct daemon_session *daemon_session_new(const struct settings *settings, const char *folder,
					  GError **error)
{
	AUTO(daemon_session) session = g_new0(struct daemon_session, 1);
	settings_override(&session->settings, settings);
	if (!plan_init(&session->plan, &session->settings, error))
		return NULL;
	const struct plan *plan = &session->plan;
	g_autofree char *scope = targets_describe_filter(&plan->sampler.targets.filter);
	session->name = folder_name_file();
	g_autofree char *path = g_build_filename(folder, session->name, NULL);
	session->recording = recording_new("record", scope, path, plan->debug_folders, error);
	if (!session->recording)
		return NULL;
	fchmod(session->recording->output.fd, STORE_UNPUBLISHED_MODE);
	session->engine = sampler_new(session->recording, &plan->sampler, &session->caveat, error);
	if (!session->engine)
		return NULL;
	session->began_at = clock_now();
	sampler_begin_at(session->engine, session->began_at);
	set_series(session, scope);
	set_labels(session);
	series_files_declare(session->recording->profile);
	return g_steal_pointer(&session);
}

void daemon_session_free(struct daemon_session *session)
{
	g_clear_pointer(&session->engine, engine_free);
	g_clear_pointer(&session->recording, recording_free);
	plan_deinit(&session->plan);
	settings_deinit(&session->settings);
	g_free(session->name);
	g_free(session->caveat);
	g_free(session);
}

/* No reader ever meets a file without its header and its settings. */
bool daemon_session_publish(struct daemon_session *session, GError **error)
{
	struct output_file *output = &session->recording->output;
	if (!recording_flush_all(session->recording, error))
		return false;
	fchmod(output->fd, 0600);
	folder_hold_file(output->fd);
	return output_file_publish(output, error);
}

bool daemon_session_is_due(const struct daemon_session *session)
{
	const struct plan *plan = &session->plan;
	int64_t age = clock_now() - session->recording->start;
	int64_t size = (int64_t)profile_writer_size(session->recording->writer);
	return age >= NS_PER_SECOND &&
	       (age >= plan->rotation ||
		(plan->max_age && age >= plan->max_age / LEAST_FILE_COUNT) ||
		(plan->max_size && size >= plan->max_size / LEAST_FILE_COUNT) ||
		recording_is_large(session->recording));
}

void daemon_session_stop(struct daemon_session *session)
{
	session->engine->stop(session->engine);
	session->stopped_at = clock_now();
	struct run *run = recording_change_run(session->recording);
	run->duration = recording_time(session->recording, session->stopped_at);
	run->flags |= RUN_FINISHED;
	series_files_declare(session->recording->profile);
	/* The rest may take a while, and a kill must not cost these samples. */
	recording_flush_all(session->recording, NULL);
	g_clear_pointer(&session->engine, engine_free);
}

bool daemon_session_sync(struct daemon_session *session, bool is_last, GError **error)
{
	const struct output_file *output = &session->recording->output;
	return (is_last ? recording_finish : recording_flush_all)(session->recording, error) &&
	       (!fdatasync(output->fd) ||
		error_set(error, errno, "cannot write %s: %s", output->path, g_strerror(errno)));
}
