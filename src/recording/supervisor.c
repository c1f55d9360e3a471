#include "recording/supervisor.h"

#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "os/clock.h"
#include "os/control.h"
#include "os/launch.h"
#include "os/own_process.h"
#include "os/signal_relay.h"
#include "recording/census.h"
#include "text/units.h"

/* Short, since a file must be opened before it can be replaced, and a process read before it ends.
 */
#define DRAIN_INTERVAL_MS 10
#define NAMES_INTERVAL (250 * NS_PER_MS)

struct supervisor {
	const struct supervisor_options *options;
	const struct supervisor_job *job;
	const struct supervisor_listener *listener;
	struct launch launch;
	struct recording *recording;
	struct engine *engine;
	struct census *census; /* NULL without a command, and on a whole machine */
	struct signal_relay *relay;
	int control; /* or -1 */
	int command_status;
	bool was_interrupted; /* by a signal that no command was there to take */
	bool file_has_failed;
};

static void supervisor_deinit(struct supervisor *supervisor)
{
	g_clear_pointer(&supervisor->census, census_free);
	g_clear_pointer(&supervisor->engine, engine_free);
	g_clear_pointer(&supervisor->recording, recording_free);
	launch_deinit(&supervisor->launch);
	g_clear_pointer(&supervisor->relay, signal_relay_free);
}

static void say(const struct supervisor *supervisor, const char *line)
{
	supervisor->listener->say(supervisor->listener->context, line);
}

static void report_progress(const struct supervisor *supervisor, enum supervisor_activity activity)
{
	supervisor->listener->progress(supervisor->listener->context, activity,
				       supervisor->recording, supervisor->engine);
}

/* Comes after the fork of the command, which must inherit none of it. */
static bool prepare_own_process(struct supervisor *supervisor, GError **error)
{
	return own_process_prepare(error) &&
	       (supervisor->relay = signal_relay_new(supervisor->job->command, error));
}

static void take_signals(struct supervisor *supervisor)
{
	struct signal_requests requests = signal_relay_serve(supervisor->relay);
	supervisor->was_interrupted |= requests.to_end;
	if (requests.to_suspend) {
		report_progress(supervisor, SUPERVISOR_IDLE);
		raise(SIGSTOP);
	}
	if (launch_reap(&supervisor->launch, &supervisor->command_status))
		signal_relay_set_command(supervisor->relay, 0);
}

/* Returns whether the control socket has requests. */
static bool wait_for_events(struct supervisor *supervisor, int engine_fd, int timeout_ms)
{
	struct pollfd watched[] = { { signal_relay_fd(supervisor->relay), .events = POLLIN },
				    { engine_fd, .events = POLLIN },
				    { supervisor->control, .events = POLLIN } };
	int relay_timeout_ms = signal_relay_timeout(supervisor->relay, timeout_ms);
	poll(watched, G_N_ELEMENTS(watched), relay_timeout_ms);
	if (watched[0].revents || relay_timeout_ms != timeout_ms)
		take_signals(supervisor);
	return watched[2].revents;
}

static void write_with(struct supervisor *supervisor,
		       bool (*write)(struct recording *recording, GError **error))
{
	g_autoptr(GError) error = NULL;
	if (supervisor->file_has_failed || write(supervisor->recording, &error))
		return;
	supervisor->file_has_failed = true;
	g_autofree char *line = g_strconcat(
		error->message, "; recording has stopped, and what was written so far can be read",
		NULL);
	say(supervisor, line);
}

static void say_warnings(struct supervisor *supervisor)
{
	GPtrArray *warnings = supervisor->recording->warnings;
	for (size_t i = 0; i < warnings->len; i++)
		say(supervisor, warnings->pdata[i]);
	g_ptr_array_set_size(warnings, 0);
}

static char *obey(void *context, const char *verb, const char *argument, GError **error)
{
	struct supervisor *supervisor = context;
	struct recording *recording = supervisor->recording;
	if (g_str_equal(verb, CONTROL_HAS_PROCESS)) {
		if (tasks_find(recording->tasks, (uint32_t)g_ascii_strtoull(argument, NULL, 10)))
			return g_strdup("yes");
		error_set(error, 0, "this recorder has no process %s", argument);
		return NULL;
	}
	if (!g_str_equal(verb, "mark")) {
		if (supervisor->engine->obey)
			return supervisor->engine->obey(supervisor->engine, verb, error);
		error_set(error, 0, "this recorder knows no request %s; use mark", verb);
		return NULL;
	}
	supervisor->engine->catch_up(supervisor->engine);
	if (supervisor->job->watch)
		supervisor->job->watch(supervisor->job->context, supervisor->engine);
	uint32_t number = recording_mark(recording, argument, 0);
	recording_wait_for_names(recording, NAMES_INTERVAL);
	if (!recording_flush_all(recording, error))
		return NULL;
	const struct mark *mark = profile_mark(recording->profile, number);
	g_autofree char *gathered = supervisor->engine->describe(supervisor->engine);
	return g_strdup_printf("mark %u, %s, at %s · %s", number, mark->name,
			       units_value(mark->time * NS_PER_US, "ns").text, gathered);
}

static bool has_work_left(struct supervisor *supervisor, bool is_for_command)
{
	if (supervisor->launch.pid)
		return true;
	if (is_for_command && !supervisor->options->waits_for_descendants)
		return supervisor->census && census_awaits_stragglers(supervisor->census);
	return supervisor->census ? census_has_descendants(supervisor->census)
				  : supervisor->engine->has_targets(supervisor->engine);
}

/* `cut_at` is the duration that ended the recording before its time, or 0. */
static void conclude_run(struct supervisor *supervisor, bool is_for_command, int64_t cut_at)
{
	struct recording *recording = supervisor->recording;
	struct run *run = recording_change_run(recording);
	run->duration = recording_time(recording, clock_now());
	run->flags |= RUN_FINISHED;
	bool has_ended = is_for_command && !supervisor->launch.pid;
	if (has_ended) {
		run->flags |= RUN_HAS_EXIT_STATUS;
		run->exit_status = supervisor->command_status;
	}
	/* A status alone is a gap too, but cannot tell a signal from an exit. */
	if (has_ended && supervisor->launch.fatal_signal)
		recording_gap(recording, (struct gap){ .kind = GAP_COMMAND_KILLED,
						       .size = supervisor->launch.fatal_signal });
	if (cut_at)
		recording_gap(recording, (struct gap){ .kind = GAP_DURATION,
						       .start = cut_at,
						       .size = cut_at * NS_PER_US });
	if (supervisor->census)
		census_conclude(supervisor->census, has_ended && !cut_at);
}

static void record(struct supervisor *supervisor, bool is_for_command, int64_t duration)
{
	const struct supervisor_job *job = supervisor->job;
	struct engine *engine = supervisor->engine;
	int64_t deadline =
		duration ? (engine->began_at ?: clock_now()) + duration * NS_PER_US : INT64_MAX;
	bool is_cut = false;
	for (;;) {
		bool is_winding_down = is_for_command && !supervisor->launch.pid &&
				       !supervisor->options->waits_for_descendants;
		bool is_in_hurry =
			is_winding_down || (job->is_in_hurry && job->is_in_hurry(job->context));
		if (wait_for_events(supervisor, engine->fd,
				    is_in_hurry ? 1 : engine->drain_interval_ms ?: DRAIN_INTERVAL_MS))
			control_serve(supervisor->control, obey, supervisor);
		engine->drain(engine);
		if (supervisor->census)
			census_tick(supervisor->census);
		if (job->watch)
			job->watch(job->context, engine);
		say_warnings(supervisor);
		/* The last of the data is written once it has its names, rather than twice. */
		if (supervisor->was_interrupted || supervisor->file_has_failed ||
		    !has_work_left(supervisor, is_for_command))
			break;
		is_cut = clock_now() >= deadline;
		if (is_cut)
			break;
		write_with(supervisor, recording_tick);
		report_progress(supervisor, SUPERVISOR_RECORDING);
	}
	engine->stop(engine);
	conclude_run(supervisor, is_for_command, is_cut ? duration : 0);
	if (job->conclude)
		job->conclude(job->context, engine);
	say_warnings(supervisor);
	close(supervisor->control);
	supervisor->control = -1;
}

static void finish_file(struct supervisor *supervisor)
{
	supervisor->was_interrupted = false;
	while (!supervisor->file_has_failed && !supervisor->was_interrupted &&
	       !recording_wait_for_names(supervisor->recording, NAMES_INTERVAL)) {
		write_with(supervisor, recording_flush_all);
		report_progress(supervisor, SUPERVISOR_NAMING);
		wait_for_events(supervisor, -1, 0);
	}
	write_with(supervisor, recording_finish);
	report_progress(supervisor, SUPERVISOR_IDLE);
}

static void say_remark(const struct supervisor *supervisor)
{
	struct output_file *file = &supervisor->recording->output;
	if (file->remark)
		say(supervisor, file->remark);
	g_clear_pointer(&file->remark, g_free);
}

static void put_file_back(struct supervisor *supervisor)
{
	g_autoptr(GError) error = NULL;
	struct recording *recording = supervisor->recording;
	if (recording->guard && !supervisor->file_has_failed &&
	    !output_guard_conclude(recording->guard, &error)) {
		supervisor->file_has_failed = true;
		say(supervisor, error->message);
	}
	say_remark(supervisor);
}

static bool start(struct supervisor *supervisor, const struct supervisor_job *job, char **caveat,
		  GError **error)
{
	const struct supervisor_options *options = supervisor->options;
	own_process_reserve_descriptors();
	if ((job->command && !launch_prepare(&supervisor->launch, job->command, error)) ||
	    !prepare_own_process(supervisor, error))
		return false;
	g_autofree char *command = job->command ? tasks_quote_command(job->command) : NULL;
	supervisor->recording = recording_new(job->engine_name, job->description ?: command,
					      options->output, options->debug_folders, error);
	if (!supervisor->recording)
		return false;
	supervisor->recording->runtime = job->runtime;
	supervisor->engine = job->start(job->context, supervisor->recording, supervisor->launch.pid,
					caveat, error);
	if (!supervisor->engine)
		return false;
	supervisor->control = control_listen(CONTROL_USUAL_KIND);
	if (job->command && !tasks_is_awaiting_entry(supervisor->recording->tasks))
		supervisor->recording->census = supervisor->census = census_new(
			supervisor->recording, supervisor->engine, supervisor->launch.pid);
	recording_start_file(supervisor->recording);
	/* Only the child's exec comes after this. */
	if (job->command || tasks_is_awaiting_entry(supervisor->recording->tasks))
		recording_restart_clock(supervisor->recording);
	const char *variable = job->begin ? job->begin(job->context, supervisor->engine) : NULL;
	if (variable)
		launch_add_variable(&supervisor->launch, variable);
	return true;
}

bool supervisor_run(const struct supervisor_job *job, const struct supervisor_options *options,
		    const struct supervisor_listener *listener, struct supervisor_outcome *outcome,
		    GError **error)
{
	SCOPED(supervisor)
	supervisor = { .options = options, .job = job, .listener = listener, .control = -1 };
	g_autofree char *caveat = NULL;
	*outcome = (struct supervisor_outcome){ 0 };
	if (!start(&supervisor, job, &caveat, error))
		return false;
	outcome->exec_has_failed =
		job->command && !launch_start(&supervisor.launch, supervisor.engine->launcher,
					      supervisor.engine->variables, error);
	if (outcome->exec_has_failed)
		return false;
	if (job->command)
		signal_relay_set_command(supervisor.relay, supervisor.launch.pid);
	if (job->command && supervisor.engine->greet)
		supervisor.engine->greet(supervisor.engine, supervisor.launch.pid);
	if (caveat)
		say(&supervisor, caveat);
	g_autoptr(GError) trouble = NULL;
	if (!recording_publish(supervisor.recording, &trouble))
		say(&supervisor, trouble->message);
	say_remark(&supervisor);

	own_process_favour_draining();
	record(&supervisor, job->command, options->duration);
	finish_file(&supervisor);
	if (!supervisor.launch.pid)
		put_file_back(&supervisor);
	if (!supervisor.file_has_failed)
		listener->written(listener->context, supervisor.recording, supervisor.engine);

	g_clear_pointer(&supervisor.engine, engine_free);
	while (supervisor.launch.pid)
		wait_for_events(&supervisor, -1, -1);
	/* After a duration the command has run on. */
	put_file_back(&supervisor);
	outcome->command_status = supervisor.command_status;
	outcome->fatal_signal = supervisor.launch.fatal_signal;
	outcome->file_has_failed = supervisor.file_has_failed;
	return true;
}
