#include "daemon/daemon.h"

#include <errno.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "daemon/kept_settings.h"
#include "daemon/log.h"
#include "daemon/status.h"
#include "os/clock.h"
#include "os/control.h"
#include "os/own_process.h"

#define BUSY_INTERVAL_MS 10
#define IDLE_INTERVAL_MS 1000
#define RETRY_INTERVAL (3 * NS_PER_SECOND)
#define MAX_PRUNE_INTERVAL (60 * NS_PER_SECOND)
/* For debug information. Symbols come much sooner. */
#define NAMES_PATIENCE (20 * NS_PER_SECOND)
#define NAMES_INTERVAL (50 * NS_PER_MS)

void daemon_say(const struct daemon *daemon, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *line = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	log_line(&daemon->store, line);
	daemon->say(line);
}

static void retire_session(struct daemon *daemon)
{
	if (!daemon->session)
		return;
	daemon_session_stop(daemon->session);
	daemon->ended = status_totals(daemon);
	g_ptr_array_add(daemon->closing, g_steal_pointer(&daemon->session));
}

/* The new one samples before the old one stops, so nothing is missed, even if the new one fails. */
static bool begin_session(struct daemon *daemon, const struct settings *settings, GError **error)
{
	/* Nothing is written while events are opened. A failure shows again with the next write. */
	if (daemon->session)
		recording_flush_all(daemon->session->recording, NULL);
	AUTO(daemon_session) next = daemon_session_new(settings, daemon->store.path, error);
	if (!next || !daemon_session_publish(next, error))
		return false;
	if (next->caveat && !daemon->session)
		daemon_say(daemon, "%s", next->caveat);
	/* Both have sampled since then, which on a busy machine can be for most of a second. */
	if (daemon->session)
		sampler_end_at(daemon->session->engine, next->began_at);
	retire_session(daemon);
	g_autoptr(GError) cause = NULL;
	if (settings_get(settings, KEY_TO) &&
	    !forwarder_hold(daemon->forwarder, next->name, &cause))
		daemon_say(daemon, "%s; that file will not be pushed", cause->message);
	daemon->session = g_steal_pointer(&next);
	daemon->should_record = true;
	daemon->prune_at = 0;
	g_clear_pointer(&daemon->trouble, g_free);
	return true;
}

static void note_trouble(struct daemon *daemon, const GError *error)
{
	/* One line, not one for each attempt. */
	if (!daemon->trouble)
		daemon_say(
			daemon,
			"%s; what was recorded so far is kept, and recording goes on as soon as it can",
			error->message);
	g_free(daemon->trouble);
	daemon->trouble = g_strdup(error->message);
	daemon->retry_at = clock_now() + RETRY_INTERVAL;
}

static void take_samples(struct daemon *daemon)
{
	struct daemon_session *session = daemon->session;
	if (!session)
		return;
	session->engine->drain(session->engine);
	GPtrArray *warnings = session->recording->warnings;
	for (size_t i = 0; i < warnings->len; i++)
		daemon_say(daemon, "%s", (const char *)warnings->pdata[i]);
	g_ptr_array_set_size(warnings, 0);
	g_autoptr(GError) error = NULL;
	if (recording_tick(session->recording, &error))
		return;
	note_trouble(daemon, error);
	retire_session(daemon);
}

static bool close_sessions(struct daemon *daemon, bool waits, GError **error)
{
	bool is_sound = true;
	while (daemon->closing->len) {
		struct daemon_session *session = daemon->closing->pdata[0];
		struct recording *recording = session->recording;
		bool is_ready = recording->failure ||
				clock_now() - session->stopped_at > NAMES_PATIENCE ||
				recording_wait_for_names(recording, waits ? NAMES_INTERVAL : 0);
		if (is_ready) {
			is_sound &= daemon_session_sync(session, true, is_sound ? error : NULL);
			forwarder_release(daemon->forwarder, session->name);
			g_ptr_array_remove_index(daemon->closing, 0);
			malloc_trim(0);
			continue;
		}
		recording_tick(recording, NULL);
		if (!waits)
			break;
		take_samples(daemon);
	}
	return is_sound;
}

static void prune(struct daemon *daemon)
{
	SCOPED(plan) plan;
	plan_init(&plan, &daemon->settings, NULL);
	const struct daemon_session *oldest =
		daemon->closing->len ? daemon->closing->pdata[0] : daemon->session;
	store_prune(&daemon->store, plan.max_age, plan.max_size, oldest ? oldest->name : NULL);
	daemon->prune_at =
		clock_now() + (daemon->closing->len
				       ? NS_PER_SECOND / 4
				       : CLAMP(MIN(plan.rotation, plan.max_age ?: INT64_MAX) / 4,
					       NS_PER_SECOND / 4, MAX_PRUNE_INTERVAL));
}

static void keep_recording(struct daemon *daemon)
{
	g_autoptr(GError) error = NULL, closing_error = NULL;
	take_samples(daemon);
	if (!close_sessions(daemon, false, &closing_error) && !daemon->trouble)
		daemon_say(daemon, "%s", closing_error->message);
	if (clock_now() >= daemon->prune_at)
		prune(daemon);
	if (!daemon->should_record || daemon->closing->len || clock_now() < daemon->retry_at ||
	    (daemon->session && !daemon_session_is_due(daemon->session)))
		return;
	bool had_trouble = daemon->trouble;
	if (!begin_session(daemon, &daemon->settings, &error))
		note_trouble(daemon, error);
	else if (had_trouble)
		daemon_say(daemon, "recording again");
}

static char *flush(struct daemon *daemon, GError **error)
{
	if (daemon->session)
		daemon->session->engine->catch_up(daemon->session->engine);
	/* On a busy machine new addresses never stop coming, so this cannot wait for the last. */
	for (int64_t end = clock_now() + NS_PER_SECOND;
	     daemon->session &&
	     !recording_wait_for_names(daemon->session->recording, NAMES_INTERVAL) &&
	     clock_now() < end;)
		take_samples(daemon);
	if (!close_sessions(daemon, true, error) ||
	    (daemon->session && !daemon_session_sync(daemon->session, false, error)))
		return NULL;
	if (!daemon->session && daemon->trouble) {
		error_set(error, 0, "the daemon cannot record: %s", daemon->trouble);
		return NULL;
	}
	fsync(daemon->store.fd);
	return g_strdup_printf("all is on disk in %s", daemon->store.path);
}

static char *stop(struct daemon *daemon, GError **error)
{
	retire_session(daemon);
	daemon->should_record = false;
	g_clear_pointer(&daemon->trouble, g_free);
	return close_sessions(daemon, true, error) ? g_strdup("stopped") : NULL;
}

static char *clear(struct daemon *daemon, const char *target, GError **error)
{
	if (target && g_file_test(target, G_FILE_TEST_EXISTS))
		return store_clear(&daemon->store, NULL, target, error);
	g_autoptr(GError) cause = NULL;
	/* On a full disk this is the way out, so it must work without a new file. */
	if (daemon->session && !begin_session(daemon, &daemon->settings, &cause)) {
		note_trouble(daemon, cause);
		retire_session(daemon);
	}
	close_sessions(daemon, true, NULL);
	daemon->ended = (struct daemon_totals){ 0 };
	return store_clear(&daemon->store, daemon->session ? daemon->session->name : NULL, target,
			   error);
}

bool daemon_configure(struct daemon *daemon, const struct settings *settings, GError **error)
{
	if (!g_str_equal(settings_get(settings, KEY_OUTPUT), daemon->store.path))
		return error_set(error, 0, "a running daemon cannot move to another folder");
	AUTO(daemon_session) trial = NULL;
	if (daemon->should_record
		    ? !begin_session(daemon, settings, error)
		    : !(trial = daemon_session_new(settings, daemon->store.path, error)))
		return false;
	settings_deinit(&daemon->settings);
	settings_override(&daemon->settings, settings);
	g_autoptr(GError) cause = NULL;
	if (!kept_settings_write(settings, daemon->store.path, &cause))
		daemon_say(daemon, "%s; the control panel will not know these settings",
			   cause->message);
	forwarder_aim(daemon->forwarder, settings_get(settings, KEY_TO),
		      settings_is_on(settings, KEY_WITH_ARGUMENTS));
	daemon->ended = (struct daemon_totals){ 0 };
	daemon->prune_at = 0;
	return true;
}

static char *change(struct daemon *daemon, const char *argument, GError **error)
{
	g_auto(GStrv) words = NULL;
	SCOPED(settings) changes = { 0 };
	if (!g_shell_parse_argv(argument, NULL, &words, NULL))
		error_set(error, 0, "set needs settings, as in set frequency=99 event=page-faults");
	if (!words || !settings_put_words(&changes, words, error))
		return NULL;
	SCOPED(settings) settings = { 0 };
	settings_override(&settings, &daemon->settings);
	settings_override(&settings, &changes);
	if (daemon_configure(daemon, &settings, error))
		return status_summarize(daemon);
	g_prefix_error(error, "nothing has changed: ");
	return NULL;
}

static char *carry_out(struct daemon *daemon, const char *verb, const char *argument,
		       GError **error)
{
	if (g_str_equal(verb, "start"))
		return daemon->session || begin_session(daemon, &daemon->settings, error)
			       ? status_summarize(daemon)
			       : NULL;
	if (g_str_equal(verb, "stop"))
		return stop(daemon, error);
	if (g_str_equal(verb, "reset") || g_str_equal(verb, "save"))
		return clear(daemon, g_str_equal(verb, "save") ? argument : NULL, error);
	if (g_str_equal(verb, "set"))
		return change(daemon, argument, error);
	if (g_str_equal(verb, "shutdown")) {
		daemon->is_leaving = true;
		g_autofree char *stopped = stop(daemon, error);
		return stopped ? g_strdup("the daemon has ended") : NULL;
	}
	error_set(
		error, 0,
		"a daemon knows no request %s; use status, start, stop, flush, reset, save, set or shutdown",
		verb);
	return NULL;
}

static char *obey(void *context, const char *verb, const char *argument, GError **error)
{
	struct daemon *daemon = context;
	if (g_str_equal(verb, "status"))
		return status_as_json(daemon);
	if (g_str_equal(verb, "flush"))
		return flush(daemon, error);
	char *reply = carry_out(daemon, verb, argument, error);
	g_autofree char *line = g_strdup_printf("%s%s%s: %s", verb, *argument ? " " : "", argument,
						reply ?: (*error)->message);
	log_line(&daemon->store, line);
	return reply;
}

static bool take_folder(struct daemon *daemon, const char *path, GError **error)
{
	if (!store_init(&daemon->store, path, error) ||
	    !daemon_socket_init(&daemon->control, &daemon->store, error))
		return false;
	if (daemon->control.was_stale)
		daemon_say(
			daemon,
			"removed a stale socket: the last daemon here was killed, and its files are kept");
	if (!log_is_usable(&daemon->store))
		daemon_say(daemon, "keeping no log, since %s/" LOG_NAME " is someone else's file",
			   path);
	return true;
}

struct daemon *daemon_new(const struct settings *settings, bool should_record,
			  void (*say)(const char *line), GError **error)
{
	AUTO(daemon) daemon = g_new0(struct daemon, 1);
	*daemon = (struct daemon){ .closing = g_ptr_array_new_with_free_func(
					   (GDestroyNotify)daemon_session_free),
				   .should_record = should_record,
				   .started_at = clock_now(),
				   .control.fd = -1,
				   .signals = -1,
				   .say = say };
	daemon->forwarder = forwarder_new(&daemon->store, say);
	umask(0077);
	SCOPED(plan) plan;
	if (!plan_init(&plan, settings, error) || !own_process_prepare(error))
		return NULL;
	/* Otherwise the room of outgrown tables and closed images stays until the next file. */
	own_process_return_freed_memory();
	daemon->signals = own_process_take_signals((int[]){ SIGINT, SIGTERM, SIGHUP, 0 }, error);
	if (daemon->signals < 0 ||
	    !take_folder(daemon, settings_get(settings, KEY_OUTPUT), error) ||
	    !daemon_configure(daemon, settings, error))
		return NULL;
	own_process_favour_draining();
	daemon->cpu_time_at_start = clock_read(CLOCK_PROCESS_CPUTIME_ID);
	g_autofree char *state = status_summarize(daemon);
	daemon_say(daemon, "process %d, in %s: %s", getpid(), daemon->store.path, state);
	return g_steal_pointer(&daemon);
}

void daemon_free(struct daemon *daemon)
{
	g_autoptr(GError) error = NULL;
	g_autofree char *stopped = stop(daemon, &error);
	if (!stopped)
		daemon_say(daemon, "%s", error->message);
	forwarder_free(daemon->forwarder);
	if (daemon->control.fd >= 0) {
		daemon_socket_deinit(&daemon->control, &daemon->store);
		log_line(&daemon->store, "ended");
	}
	if (daemon->signals >= 0)
		close(daemon->signals);
	g_ptr_array_unref(daemon->closing);
	store_deinit(&daemon->store);
	settings_deinit(&daemon->settings);
	g_free(daemon);
}

bool daemon_run(struct daemon *daemon)
{
	while (!daemon->is_leaving) {
		const struct engine *engine = daemon->session ? daemon->session->engine : NULL;
		struct pollfd watched[] = { { daemon->signals, .events = POLLIN },
					    { daemon->control.fd, .events = POLLIN },
					    { engine ? engine->fd : -1, .events = POLLIN } };
		poll(watched, G_N_ELEMENTS(watched),
		     engine		    ? engine->drain_interval_ms ?: BUSY_INTERVAL_MS
		     : daemon->closing->len ? BUSY_INTERVAL_MS
					    : IDLE_INTERVAL_MS);
		struct signalfd_siginfo received;
		if (watched[0].revents && read(daemon->signals, &received, sizeof(received)) > 0)
			return received.ssi_signo == SIGHUP;
		if (watched[1].revents)
			control_serve(daemon->control.fd, obey, daemon);
		keep_recording(daemon);
	}
	return false;
}
