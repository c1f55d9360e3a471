#include "cli/cli.h"
#include "cli/selection.h"
#include "cli/targets.h"
#include "record/capture_timer.h"
#include "record/runtime_flags.h"
#include "record/sampler.h"

#define DEFAULT_FREQUENCY "999"
#define MAX_FREQUENCY 100000 /* the kernel's clock events tick no faster */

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
};

static bool is_plain(const struct sampler_options *options)
{
	const struct event_spec *first = event_specs_at(options->events, 0);
	return !options->with_waits && options->events->len == 1 &&
	       event_is_software(first, PERF_COUNT_SW_CPU_CLOCK) && !first->period &&
	       first->in_user;
}

static struct engine *start_engine(void *context, struct recording *recording, pid_t child,
				   char **caveat, GError **error)
{
	struct request *request = context;
	struct sampler_options *options = &request->options;
	options->targets = target_options_resolve(request->targets, child);
	g_autoptr(GError) refusal = NULL;
	bool falls_back = options->capture == CAPTURE_AUTO && child && is_plain(options) &&
			  !sampler_is_allowed(&refusal);
	if (options->capture != CAPTURE_TIMER && !falls_back)
		return sampler_new(recording, options, caveat, error);
	if (!child || !is_plain(options)) {
		error_set(error, 0, "the timer capture %s",
			  child ? "samples only CPU time; leave out -e and --wall"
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

/* Wall time is made of CPU time and waits. */
static bool complete_events(GArray *events, bool with_waits, GError **error)
{
	bool has_clock = false;
	for (size_t i = 0; i < events->len; i++)
		has_clock |= event_is_software(event_specs_at(events, i), PERF_COUNT_SW_CPU_CLOCK);
	return has_clock || (events->len && !with_waits) ||
	       event_specs_parse(events, "cpu-clock", error);
}

int cli_record(int argc, char **argv)
{
	SCOPED(supervisor_options) shared = { 0 };
	SCOPED(target_options) targets = { 0 };
	g_autofree char *frequency = NULL;
	g_autofree char *capture = NULL;
	gboolean wall = false, no_runtime_flags = false;
	const GOptionEntry entries[] = {
		{ "frequency", 'F', 0, G_OPTION_ARG_FILENAME, &frequency,
		  "Take HZ samples in each second of CPU time (" DEFAULT_FREQUENCY ")", "HZ" },
		{ "wall", 0, 0, G_OPTION_ARG_NONE, &wall,
		  "Also record the time that threads spend waiting", NULL },
		{ "no-runtime-flags", 0, 0, G_OPTION_ARG_NONE, &no_runtime_flags,
		  "Add no flags to node, java or python to get their functions' names", NULL },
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
	if (kind < 0 ||
	    !cli_parse_number("-F", frequency ?: DEFAULT_FREQUENCY, MAX_FREQUENCY,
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
				      .context = &(struct request){ options, &targets } };
	return supervisor_run(&shared, &job);
}
