#include "cli/supervisor.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/status_line.h"
#include "render/terminal.h"
#include "target/census.h"
#include "target/clock.h"
#include "target/control.h"
#include "target/launch.h"
#include "target/own_process.h"
#include "text/units.h"

/* Short, since a file must be opened before it can be replaced, and a process read before it ends.
 */
#define DRAIN_INTERVAL_MS 10
#define STATUS_INTERVAL (250 * NS_PER_MS)
/* A signal sent to our whole group has reached the command too, which gets this long to end by it.
 */
#define FORWARDING_DELAY (250 * NS_PER_MS)
#define NAMES_INTERVAL (250 * NS_PER_MS)

struct supervisor {
	const struct supervisor_options *options;
	const struct supervisor_job *job;
	struct launch launch;
	struct recording *recording;
	struct engine *engine;
	struct census *census; /* NULL without a command, and on a whole machine */
	struct status_line status_line;
	int signals;
	int control;	 /* or -1 */
	int held_signal; /* to be passed on to the command */
	int64_t forward_at;
	int64_t status_at; /* INT64_MAX without a terminal */
	int command_status;
	bool was_interrupted; /* by a signal that no command was there to take */
	bool file_has_failed;
};

void supervisor_options_deinit(struct supervisor_options *options)
{
	g_free(options->output);
	g_free(options->duration);
	g_strfreev(options->debug_folders);
}

void supervisor_add_options(struct supervisor_options *options, GOptionContext *parser)
{
	const GOptionEntry entries[] = {
		{ "output", 'o', 0, G_OPTION_ARG_FILENAME, &options->output,
		  "Write to FILE (" CLI_DEFAULT_FILE "); an existing profile becomes FILE.old",
		  "FILE" },
		{ "duration", 0, 0, G_OPTION_ARG_FILENAME, &options->duration,
		  "Stop recording after TIME, such as 10s; a command runs on to its end", "TIME" },
		SUPERVISOR_WAIT_OPTION(options),
		{ "debug-dir", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->debug_folders,
		  "Look for separate debug files in DIR too", "DIR" },
		G_OPTION_ENTRY_NULL
	};
	g_option_context_add_main_entries(parser, entries, NULL);
	g_option_context_set_strict_posix(parser, true);
}

int supervisor_fail(const GError *error)
{
	cli_fail(error);
	return CLI_RECORDER_ERROR;
}

static void supervisor_deinit(struct supervisor *supervisor)
{
	g_clear_pointer(&supervisor->census, census_free);
	g_clear_pointer(&supervisor->engine, engine_free);
	g_clear_pointer(&supervisor->recording, recording_free);
	launch_deinit(&supervisor->launch);
}

/* Comes after the fork of the command, which must inherit none of it. */
static bool prepare_own_process(struct supervisor *supervisor, GError **error)
{
	signal(SIGTTOU, SIG_IGN);
	int hangup = signal(SIGHUP, SIG_IGN) == SIG_IGN ? 0 : SIGHUP; /* as under nohup */
	const int numbers[] = { SIGCHLD, SIGINT,  SIGQUIT, SIGTERM, SIGTSTP,
				SIGUSR1, SIGUSR2, hangup,  0 };
	return own_process_prepare(error) &&
	       (supervisor->signals = own_process_take_signals(numbers, error)) >= 0;
}

static void take_signal(struct supervisor *supervisor, const struct signalfd_siginfo *received)
{
	int number = (int)received->ssi_signo;
	if (number == SIGCHLD) {
		launch_reap(&supervisor->launch, &supervisor->command_status);
	} else if (number == SIGTSTP) {
		status_line_hide(&supervisor->status_line);
		raise(SIGSTOP);
	} else if (!supervisor->launch.pid) {
		supervisor->was_interrupted |= number != SIGUSR1 && number != SIGUSR2;
	} else if ((received->ssi_code != SI_KERNEL || number == SIGHUP) &&
		   (pid_t)received->ssi_pid != supervisor->launch.pid) {
		/* The keyboard's signals reach the command without us. */
		supervisor->held_signal = number;
		supervisor->forward_at = clock_now() + FORWARDING_DELAY;
	}
}

/* Returns whether the control socket has requests. */
static bool wait_for_events(struct supervisor *supervisor, int engine_fd, int timeout_ms)
{
	struct pollfd watched[] = { { supervisor->signals, .events = POLLIN },
				    { engine_fd, .events = POLLIN },
				    { supervisor->control, .events = POLLIN } };
	poll(watched, G_N_ELEMENTS(watched), timeout_ms);
	struct signalfd_siginfo received;
	while (watched[0].revents && read(supervisor->signals, &received, sizeof(received)) > 0)
		take_signal(supervisor, &received);
	if (supervisor->held_signal && clock_now() >= supervisor->forward_at) {
		if (supervisor->launch.pid)
			kill(supervisor->launch.pid, supervisor->held_signal);
		supervisor->held_signal = 0;
	}
	return watched[2].revents;
}

static void show_status(struct supervisor *supervisor, const char *activity)
{
	int64_t now = clock_now();
	if (now < supervisor->status_at)
		return;
	supervisor->status_at = now + STATUS_INTERVAL;
	g_autofree char *gathered = supervisor->engine->describe(supervisor->engine);
	int64_t size = (int64_t)profile_writer_size(supervisor->recording->writer);
	g_autofree char *text = g_strdup_printf("tally: %s · %.1f s · %s · %s", activity,
						(double)(now - supervisor->recording->start) /
							(double)NS_PER_SECOND,
						gathered, units_value(size, "bytes").text);
	status_line_show(&supervisor->status_line, text);
}

static void write_with(struct supervisor *supervisor,
		       bool (*write)(struct recording *recording, GError **error))
{
	g_autoptr(GError) error = NULL;
	if (supervisor->file_has_failed || write(supervisor->recording, &error))
		return;
	supervisor->file_has_failed = true;
	status_line_hide(&supervisor->status_line);
	cli_say("%s; recording has stopped, and what was written so far can be read",
		error->message);
}

static void say_warnings(struct supervisor *supervisor)
{
	GPtrArray *warnings = supervisor->recording->warnings;
	for (size_t i = 0; i < warnings->len; i++) {
		status_line_hide(&supervisor->status_line);
		cli_say("%s", (const char *)warnings->pdata[i]);
	}
	g_ptr_array_set_size(warnings, 0);
}

static char *obey(void *context, const char *verb, const char *argument, GError **error)
{
	struct supervisor *supervisor = context;
	struct recording *recording = supervisor->recording;
	if (!g_str_equal(verb, "mark")) {
		if (supervisor->engine->obey)
			return supervisor->engine->obey(supervisor->engine, verb, error);
		error_set(error, 0, "this recorder knows no request %s; use mark", verb);
		return NULL;
	}
	supervisor->engine->catch_up(supervisor->engine);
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
	if (is_for_command && !supervisor->options->wait)
		return false;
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
	struct engine *engine = supervisor->engine;
	int64_t deadline = duration ? clock_now() + duration * NS_PER_US : INT64_MAX;
	bool is_cut = false;
	for (;;) {
		if (wait_for_events(supervisor, engine->fd,
				    engine->drain_interval_ms ?: DRAIN_INTERVAL_MS))
			control_serve(supervisor->control, obey, supervisor);
		engine->drain(engine);
		if (supervisor->census)
			census_tick(supervisor->census);
		if (supervisor->job->watch)
			supervisor->job->watch(supervisor->job->context, engine);
		say_warnings(supervisor);
		/* The last of the data is written once it has its names, rather than twice. */
		if (supervisor->was_interrupted || supervisor->file_has_failed ||
		    !has_work_left(supervisor, is_for_command))
			break;
		is_cut = clock_now() >= deadline;
		if (is_cut)
			break;
		write_with(supervisor, recording_tick);
		show_status(supervisor, is_for_command ? "recording" : "recording until Ctrl-C");
	}
	engine->stop(engine);
	conclude_run(supervisor, is_for_command, is_cut ? duration : 0);
	if (supervisor->job->conclude)
		supervisor->job->conclude(supervisor->job->context, engine);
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
		show_status(supervisor, "reading debug information; Ctrl-C skips it");
		wait_for_events(supervisor, -1, 0);
	}
	write_with(supervisor, recording_finish);
	status_line_hide(&supervisor->status_line);
}

static void say_remark(struct output_file *file)
{
	if (file->remark)
		cli_say("%s", file->remark);
	g_clear_pointer(&file->remark, g_free);
}

static void put_file_back(struct supervisor *supervisor)
{
	g_autoptr(GError) error = NULL;
	struct recording *recording = supervisor->recording;
	if (recording->guard && !supervisor->file_has_failed &&
	    !output_guard_conclude(recording->guard, &error)) {
		supervisor->file_has_failed = true;
		cli_fail(error);
	}
	say_remark(&recording->output);
}

static void say_result(const struct supervisor *supervisor)
{
	const char *path = supervisor->recording->output.path;
	g_autofree char *gathered = supervisor->engine->describe(supervisor->engine);
	bool is_default = !supervisor->options->output && g_str_equal(path, CLI_DEFAULT_FILE);
	g_autofree char *operand = is_default ? NULL : terminal_quote(path);
	int64_t size = (int64_t)profile_writer_size(supervisor->recording->writer);
	cli_say("%s · %s in %s · next: tally report%s%s", gathered, units_value(size, "bytes").text,
		path, operand ? " " : "", operand ?: "");
}

/* A shell would have told of a crash, but it sees only our status. */
static void say_fatal_signal(const struct launch *launch)
{
	int number = launch->fatal_signal;
	if (number && number != SIGINT && number != SIGPIPE)
		cli_say("the command was ended by signal %d (%s)", number, g_strsignal(number));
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
	supervisor->recording =
		recording_new(job->engine_name, job->description ?: command,
			      options->output ?: CLI_DEFAULT_FILE, options->debug_folders, error);
	if (supervisor->recording)
		supervisor->engine = job->start(job->context, supervisor->recording,
						supervisor->launch.pid, caveat, error);
	if (!supervisor->engine)
		return false;
	supervisor->control = control_listen(CONTROL_USUAL_KIND);
	if (job->command && !tasks_is_awaiting_entry(supervisor->recording->tasks))
		supervisor->recording->census = supervisor->census = census_new(
			supervisor->recording, supervisor->engine, supervisor->launch.pid);
	recording_start_file(supervisor->recording);
	return true;
}

static bool parse_duration(const char *text, int64_t *duration, GError **error)
{
	return !text || (cli_parse_duration("--duration", text, duration, error) &&
			 (*duration || error_set(error, 0, "--duration must be more than 0")));
}

int supervisor_run(const struct supervisor_options *options, const struct supervisor_job *job)
{
	SCOPED(supervisor) supervisor = { .options = options, .job = job, .control = -1 };
	g_autoptr(GError) error = NULL;
	g_autofree char *caveat = NULL;
	int64_t duration = 0;
	if (!parse_duration(options->duration, &duration, &error) ||
	    !start(&supervisor, job, &caveat, &error))
		return supervisor_fail(error);
	if (job->command && !launch_start(&supervisor.launch, supervisor.engine->launcher,
					  supervisor.engine->variables, &error)) {
		cli_fail(error);
		return error->code == ENOENT ? CLI_NOT_FOUND : CLI_CANNOT_RUN;
	}
	if (caveat)
		cli_say("%s", caveat);
	if (!recording_publish(supervisor.recording, &error))
		cli_fail(error);
	say_remark(&supervisor.recording->output);
	supervisor.status_line.is_shared = job->command;
	supervisor.status_at = !options->is_quiet && status_line_is_possible()
				       ? clock_now() + STATUS_INTERVAL
				       : INT64_MAX;

	own_process_favour_draining();
	record(&supervisor, job->command, duration);
	finish_file(&supervisor);
	if (!supervisor.launch.pid)
		put_file_back(&supervisor);
	if (!supervisor.file_has_failed && !options->is_quiet)
		say_result(&supervisor);

	g_clear_pointer(&supervisor.engine, engine_free);
	while (supervisor.launch.pid)
		wait_for_events(&supervisor, -1, supervisor.held_signal ? DRAIN_INTERVAL_MS : -1);
	/* After --duration the command has run on. */
	put_file_back(&supervisor);
	say_fatal_signal(&supervisor.launch);
	return supervisor.file_has_failed ? CLI_RECORDER_ERROR : supervisor.command_status;
}
