#include "cli/options/recorder.h"

#include <errno.h>
#include <signal.h>

#include "cli/cli.h"
#include "os/clock.h"
#include "runtimes/runtime_flags.h"
#include "text/status_line.h"
#include "text/units.h"

#define STATUS_INTERVAL (250 * NS_PER_MS)

struct recorder {
	const struct recorder_options *options;
	bool has_command;
	struct status_line status_line;
	int64_t status_at; /* 0 until the loop runs, and INT64_MAX without a terminal */
};

void recorder_options_deinit(struct recorder_options *options)
{
	g_free(options->output);
	g_free(options->duration);
	g_strfreev(options->debug_folders);
}

void recorder_add_options(struct recorder_options *options, GOptionContext *parser)
{
	const GOptionEntry entries[] = {
		{ "output", 'o', 0, G_OPTION_ARG_FILENAME, &options->output,
		  "Write to FILE (" CLI_DEFAULT_FILE "); an existing profile becomes FILE.old",
		  "FILE" },
		{ "duration", 0, 0, G_OPTION_ARG_FILENAME, &options->duration,
		  "Stop recording after TIME, such as 10s; a command runs on to its end", "TIME" },
		RECORDER_WAIT_OPTION(options),
		{ "debug-dir", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->debug_folders,
		  "Look for separate debug files in DIR too", "DIR" },
		G_OPTION_ENTRY_NULL
	};
	g_option_context_add_main_entries(parser, entries, NULL);
	g_option_context_set_strict_posix(parser, true);
}

int recorder_fail(const GError *error)
{
	cli_fail(error);
	return CLI_RECORDER_ERROR;
}

static void say(void *context, const char *line)
{
	status_line_hide(&((struct recorder *)context)->status_line);
	cli_say("%s", line);
}

static void show_status(void *context, enum supervisor_activity activity,
			const struct recording *recording, struct engine *engine)
{
	struct recorder *recorder = context;
	if (activity == SUPERVISOR_IDLE) {
		status_line_hide(&recorder->status_line);
		return;
	}
	int64_t now = clock_now();
	if (!recorder->status_at)
		recorder->status_at = !recorder->options->is_quiet && status_line_is_possible()
					      ? now + STATUS_INTERVAL
					      : INT64_MAX;
	if (now < recorder->status_at)
		return;
	recorder->status_at = now + STATUS_INTERVAL;
	const char *doing = activity == SUPERVISOR_NAMING
				    ? "reading debug information; Ctrl-C skips it"
			    : recorder->has_command ? "recording"
						    : "recording until Ctrl-C";
	g_autofree char *gathered = engine->describe(engine);
	int64_t size = (int64_t)profile_writer_size(recording->writer);
	g_autofree char *text =
		g_strdup_printf("tally: %s · %.1f s · %s · %s", doing,
				(double)(now - recording->start) / (double)NS_PER_SECOND, gathered,
				units_value(size, "bytes").text);
	status_line_show(&recorder->status_line, text);
}

static void say_result(void *context, const struct recording *recording, struct engine *engine)
{
	const struct recorder_options *options = ((struct recorder *)context)->options;
	if (options->is_quiet)
		return;
	const char *path = recording->output.path;
	g_autofree char *gathered = engine->describe(engine);
	bool is_default = !options->output && g_str_equal(path, CLI_DEFAULT_FILE);
	g_autofree char *operand = is_default ? NULL : cli_quote_file(path);
	int64_t size = (int64_t)profile_writer_size(recording->writer);
	cli_say("%s · %s in %s · next: tally report%s%s", gathered, units_value(size, "bytes").text,
		path, operand ? " " : "", operand ?: "");
}

/* A shell would have told of a crash, but it sees only our status. */
static void say_fatal_signal(int number)
{
	if (number && number != SIGINT && number != SIGPIPE)
		cli_say("the command was ended by signal %d (%s)", number, g_strsignal(number));
}

static bool parse_duration(const char *text, int64_t *duration, GError **error)
{
	return !text || (cli_parse_duration("--duration", text, duration, error) &&
			 (*duration || error_set(error, 0, "--duration must be more than 0")));
}

int recorder_run(const struct recorder_options *options, const struct supervisor_job *job)
{
	struct supervisor_options understood = { .output = options->output ?: CLI_DEFAULT_FILE,
						 .waits_for_descendants = options->wait,
						 .debug_folders = options->debug_folders };
	g_autoptr(GError) error = NULL;
	if (!parse_duration(options->duration, &understood.duration, &error))
		return recorder_fail(error);
	struct recorder recorder = { .options = options,
				     .has_command = job->command,
				     .status_line.is_shared = job->command };
	const struct supervisor_listener listener = {
		.context = &recorder, .say = say, .progress = show_status, .written = say_result
	};
	struct supervisor_outcome outcome;
	if (supervisor_run(job, &understood, &listener, &outcome, &error)) {
		say_fatal_signal(outcome.fatal_signal);
		return outcome.file_has_failed ? CLI_RECORDER_ERROR : outcome.command_status;
	}
	if (!outcome.exec_has_failed)
		return recorder_fail(error);
	cli_fail(error);
	return error->code == ENOENT ? CLI_NOT_FOUND : CLI_CANNOT_RUN;
}

int recorder_run_with_runtime_flags(const struct recorder_options *options,
				    struct supervisor_job job)
{
	SCOPED(runtime_flags) flags = { 0 };
	if (job.command && !options->adds_no_runtime_flags)
		runtime_flags_init(&flags, job.command);
	if (!flags.command)
		return recorder_run(options, &job);
	cli_say("%s", flags.announcement);
	g_autofree char *as_typed = tasks_quote_command(job.command);
	job.description = job.description ?: as_typed;
	job.command = flags.command;
	job.runtime = flags.keeps_map ? NULL : flags.runtime;
	return recorder_run(options, &job);
}
