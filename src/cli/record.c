#include <unistd.h>

#include "cli/cli.h"
#include "cli/selection.h"
#include "cli/targets.h"
#include "record/capture_timer.h"
#include "record/runtime_flags.h"
#include "record/sampler.h"

#define DEFAULT_FREQUENCY "999"

static const char summary[] =
	"Samples where a command or running processes spend their time, with whole call stacks.\n"
	"Threads and descendants are followed. Exits with the command's status.\n"
	"An event is NAME[:MASK][:u][:k][:p][@PERIOD], and the default is cpu-clock.";

static const char examples[] =
	"Examples:\n"
	"  tally record -- make -j8\n"
	"  tally record -F 5000 -o quick.tally -- ./parse input.json\n"
	"  tally record --wall -p 1234 --duration 10s\n"
	"  tally record -e cycles,instructions -e page-faults@10 -- ./parse input.json\n";

struct request {
	struct sampler_options options;
	const struct target_options *targets;
	const struct record_hook *hook; /* or NULL */
};

static bool is_plain(const struct sampler_options *options)
{
	const struct event_spec *first = event_specs_at(options->events, 0);
	return !options->with_waits && !options->targets.is_machine && options->events->len == 1 &&
	       event_is_software(first, PERF_COUNT_SW_CPU_CLOCK) && !first->period &&
	       first->in_user;
}

static struct engine *choose_engine(struct request *request, struct recording *recording,
				    pid_t child, char **caveat, GError **error)
{
	struct sampler_options *options = &request->options;
	options->targets = target_options_resolve(request->targets, child);
	g_autoptr(GError) refusal = NULL;
	bool falls_back = options->capture == CAPTURE_AUTO && child && is_plain(options) &&
			  !sampler_is_allowed(&refusal);
	if (options->capture != CAPTURE_TIMER && !falls_back)
		return sampler_new(recording, options, caveat, error);
	if (!child || !is_plain(options)) {
		error_set(
			error, 0, "the timer capture %s",
			child ? "samples only CPU time; leave out -e, --wall and the machine's filters"
			      : "cannot attach to a running process; give a command");
		return NULL;
	}
	struct timer_options timer = { request->targets->command[0],
				       .frequency = options->frequency };
	g_autoptr(GError) failure = NULL;
	struct engine *engine = capture_timer_new(recording, &timer, &failure);
	if (!engine)
		error_set(error, failure->code, "%s%s%s", failure->message, refusal ? "; and " : "",
			  refusal ? refusal->message : "");
	else if (refusal)
		*caveat = g_strdup_printf(
			"using the timer capture (no kernel frames, at most the kernel's tick rate), because %s",
			refusal->message);
	return engine;
}

static struct engine *start_engine(void *context, struct recording *recording, pid_t child,
				   char **caveat, GError **error)
{
	const struct record_hook *hook = ((struct request *)context)->hook;
	struct engine *engine = choose_engine(context, recording, child, caveat, error);
	if (engine && hook && !hook->started(hook->context, recording, error))
		g_clear_pointer(&engine, engine_free);
	return engine;
}

/* Wall time is made of CPU time and waits. */
static bool complete_events(GArray *events, bool with_waits, GError **error)
{
	bool has_clock = false;
	for (size_t i = 0; i < events->len; i++)
		has_clock |= event_is_software(event_specs_at(events, i), PERF_COUNT_SW_CPU_CLOCK);
	return has_clock || (events->len && !with_waits) ||
	       event_specs_parse(events, "cpu-clock", error);
}

int cli_record_with(int argc, char **argv, const struct record_hook *hook)
{
	SCOPED(supervisor_options) shared = { 0 };
	SCOPED(target_options) targets = { 0 };
	g_autofree char *frequency = NULL;
	g_autofree char *capture = NULL;
	g_autofree char *vmlinux = NULL;
	g_autofree char *buffer_size = NULL;
	gboolean wall = false, no_runtime_flags = false;
	const GOptionEntry entries[] = {
		{ "frequency", 'F', 0, G_OPTION_ARG_FILENAME, &frequency,
		  "Take HZ samples in each second of CPU time (" DEFAULT_FREQUENCY ")", "HZ" },
		{ "wall", 0, 0, G_OPTION_ARG_NONE, &wall,
		  "Also record the time that threads spend waiting", NULL },
		{ "no-runtime-flags", 0, 0, G_OPTION_ARG_NONE, &no_runtime_flags,
		  "Add no flags to node, java or python to get their functions' names", NULL },
		{ "vmlinux", 0, 0, G_OPTION_ARG_FILENAME, &vmlinux,
		  "Take the kernel's source lines and code from FILE", "FILE" },
		{ "buffer-size", 0, 0, G_OPTION_ARG_FILENAME, &buffer_size,
		  "Hold this much of samples that are not read yet, such as 64M", "SIZE" },
		{ "capture", 0, 0, G_OPTION_ARG_FILENAME, &capture,
		  "How stacks are taken: auto (the best allowed), bpf, perf or timer", "KIND" },
		G_OPTION_ENTRY_NULL
	};
	g_autoptr(GOptionContext) parser =
		cli_options_new(TARGETS_USAGE, summary, examples, entries);
	target_options_add(&targets, parser);
	supervisor_add_options(&shared, parser);
	g_autoptr(GError) error = NULL;
	if (!cli_options_parse(parser, &argc, &argv, &error))
		return supervisor_fail(error);

	static const char *const captures[] = { "auto", "bpf", "perf", "timer", NULL };
	struct sampler_options options = { .with_waits = wall };
	int kind = cli_parse_choice("--capture", capture, captures, &error);
	options.vmlinux = vmlinux;
	targets.prefers_members = geteuid() || kind == CAPTURE_PERF;
	if (kind < 0 ||
	    (buffer_size &&
	     !sampler_parse_buffer_size(buffer_size, &options.buffer_size, &error)) ||
	    !cli_parse_number("-F", frequency ?: DEFAULT_FREQUENCY, SAMPLER_MAX_FREQUENCY,
			      &options.frequency, &error) ||
	    !target_options_understand(&targets, "record", argv, &error) ||
	    !complete_events(targets.events, wall, &error))
		return supervisor_fail(error);
	options.capture = kind;
	options.events = targets.events;
	SCOPED(runtime_flags) flags = { 0 };
	if (targets.command && !no_runtime_flags && kind != CAPTURE_TIMER &&
	    sampler_is_allowed(NULL))
		runtime_flags_init(&flags, targets.command);
	if (flags.announcement)
		cli_say("%s", flags.announcement);
	options.runtime = flags.runtime;
	struct supervisor_job job = { "record", flags.command ?: targets.command,
				      targets.description, start_engine,
				      .context = &(struct request){ options, &targets, hook } };
	return supervisor_run(&shared, &job);
}

int cli_record(int argc, char **argv)
{
	return cli_record_with(argc, argv, NULL);
}
