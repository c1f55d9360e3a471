#include <unistd.h>

#include "cli/cli.h"
#include "cli/engines.h"
#include "cli/options/record.h"
#include "cli/options/targets.h"

#define FEW_SAMPLES 50

static const char summary[] =
	"Samples where a command or running processes spend their time, with whole call stacks.\n"
	"Threads and descendants are followed. Exits with the command's status.\n"
	"An event is NAME[:MASK][:u][:k][:p][@PERIOD], and the default is cpu-clock.";

static const char examples[] =
	"Examples:\n"
	"  tally record -- make -j8\n"
	"  tally record -F 5000 -o quick.tally -- ./parse input.json\n"
	"  tally record --wall -p 1234 --duration 10s\n"
	"  tally record --wall --span handle_request -- ./server\n"
	"  tally record -e cycles,instructions -e page-faults@10 -- ./parse input.json\n";

static struct engine *start_engine(void *context, struct recording *recording, pid_t child,
				   char **caveat, GError **error)
{
	struct record_request *request = context;
	struct targets *targets = &request->options.targets;
	request->recording = recording;
	targets->waiting_child = targets->is_machine ? 0 : child;
	struct spans_options wanted = { .command = request->command,
					.child = child,
					.is_machine = targets->is_machine,
					.functions = request->span_functions };
	if (!(request->spans = spans_new(recording, wanted, error)))
		return NULL;
	struct engine *engine = record_new(recording, &request->options,
					   child ? request->command[0] : NULL, caveat, error);
	if (engine && (!spans_prepare(request->spans, engine, error) ||
		       (request->started && !request->started(request->context, recording, error))))
		g_clear_pointer(&engine, engine_free);
	return engine;
}

static const char *begin(void *context, struct engine *engine)
{
	const struct record_request *request = context;
	/* A machine has been sampled since its events were opened. */
	if (request->options.targets.is_machine) {
		engine->began_at = request->recording->start;
		sampler_begin_at(engine, engine->began_at);
	}
	return spans_begin(request->spans);
}

static bool is_in_hurry(void *context)
{
	return spans_are_in_hurry(((const struct record_request *)context)->spans);
}

static void watch(void *context, struct engine *engine)
{
	spans_drain(((const struct record_request *)context)->spans);
}

/* A server's first process often only starts the workers. */
static void hint_at_children(const struct record_request *request)
{
	if (request->left_out_count && request->recording->sample_count < FEW_SAMPLES)
		recording_warn(
			request->recording,
			"There are few samples, and --no-children left out %zu %s; the work may be there.",
			request->left_out_count,
			request->left_out_count == 1 ? "process" : "processes");
}

static void conclude(void *context, struct engine *engine)
{
	const struct record_request *request = context;
	spans_conclude(request->spans);
	hint_at_children(request);
}

int cli_record_run(const struct recorder_options *shared, struct record_request request)
{
	g_autoptr(GError) error = NULL;
	if (!record_complete_events(&request.options, &error))
		return recorder_fail(error);
	const struct supervisor_job job = { .engine_name = "record",
					    .command = request.command,
					    .description = request.description,
					    .start = start_engine,
					    .context = &request,
					    .begin = begin,
					    .is_in_hurry = is_in_hurry,
					    .watch = watch,
					    .conclude = conclude };
	int status = recorder_run_with_runtime_flags(shared, job);
	g_clear_pointer(&request.spans, spans_free);
	return status;
}

static bool check_spans(const struct record_request *request, GError **error)
{
	char **functions = request->span_functions;
	for (size_t i = 0; functions && functions[i]; i++) {
		if (!*g_strstrip(functions[i]))
			return error_set(error, 0, "--span needs the name of a function");
	}
	return !functions || !request->options.targets.is_machine ||
	       error_set(
		       error, 0,
		       "cannot use --span on a whole machine; give a command, or processes with -p");
}

int cli_record(int argc, char **argv)
{
	SCOPED(recorder_options) shared = { 0 };
	SCOPED(target_options) targets = { 0 };
	SCOPED(record_arguments) arguments = { 0 };
	struct record_request request = { 0 };
	g_autofree char *vmlinux = NULL;
	g_autofree char *buffer_size = NULL;
	g_auto(GStrv) functions = NULL;
	gboolean wall = false;
	const GOptionEntry entries[] = {
		{ "wall", 0, 0, G_OPTION_ARG_NONE, &wall,
		  "Also record the time that threads spend waiting", NULL },
		{ "span", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &functions,
		  "Time each call of FUNCTION; may be repeated, and needs root", "FUNCTION" },
		RECORDER_RUNTIME_FLAGS_OPTION(&shared),
		{ "vmlinux", 0, 0, G_OPTION_ARG_FILENAME, &vmlinux,
		  "Take the kernel's source lines and code from FILE", "FILE" },
		{ "buffer-size", 0, 0, G_OPTION_ARG_FILENAME, &buffer_size,
		  "Hold this much of samples that are not read yet, such as 64M", "SIZE" },
		G_OPTION_ENTRY_NULL
	};
	g_autofree GOptionEntry *common = record_arguments_describe(&arguments);
	g_autoptr(GOptionContext) parser =
		cli_options_new(TARGETS_USAGE, summary, examples, common);
	g_option_context_add_main_entries(parser, entries, NULL);
	target_options_add(&targets, parser);
	recorder_add_options(&shared, parser);
	g_autoptr(GError) error = NULL;
	struct sampler_options *options = &request.options;
	if (!cli_options_parse(parser, &argc, &argv, &error) ||
	    !record_arguments_understand(&arguments, options, &error) ||
	    (buffer_size && !sampler_parse_buffer_size(buffer_size, &options->buffer_size, &error)))
		return recorder_fail(error);
	targets.prefers_members = geteuid() || options->capture == CAPTURE_PERF;
	if (!target_options_understand(&targets, "record", argv, &error))
		return recorder_fail(error);
	options->with_waits = wall;
	options->vmlinux = vmlinux;
	options->events = targets.events;
	options->targets = target_options_resolve(&targets, 0);
	request.left_out_count = target_options_count_left_out(&targets);
	request.command = targets.command;
	request.description = targets.description;
	request.span_functions = functions;
	if (!check_spans(&request, &error))
		return recorder_fail(error);
	return cli_record_run(&shared, request);
}
