/* tally stat: counts events, without sampling. */
#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/options/selection.h"
#include "cli/options/targets.h"
#include "count/processor.h"
#include "events/pmu.h"
#include "os/clock.h"
#include "os/replaceable.h"
#include "os/signal_relay.h"
#include "render/counts.h"
#include "stat/counters.h"

#define SOFTWARE_EVENTS "task-clock,context-switches,cpu-migrations,page-faults"
#define HARDWARE_EVENTS "cycles,instructions,branches,branch-misses"
#define MIN_INTERVAL (10 * NS_PER_MS)
#define MAX_REPEATS 10000

static const char summary[] =
	"Counts events for a command or running processes, with their threads and descendants.\n"
	"Prints to stderr, and exits with the command's status.";

static const char examples[] =
	"Examples:\n"
	"  tally stat -- make -j8\n"
	"  tally stat -e cycles,instructions --repeat 10 -- ./parse input.json\n"
	"  tally stat -p 1234 --by thread --interval 1s\n"
	"  tally stat --format json -o - -- ./quiet-program | jq .rows\n";

struct stat_run {
	/* As typed. */
	char *by, *format, *interval_text, *repeat_text, *output;
	struct recorder_options shared;
	struct target_options targets;
	/* As understood. */
	int64_t interval;
	int repeats;
	struct counts_printer printer;
	struct counts *last; /* not scaled */
	int64_t due;
};

static void stat_run_deinit(struct stat_run *run)
{
	g_free(run->by);
	g_free(run->format);
	g_free(run->interval_text);
	g_free(run->repeat_text);
	g_free(run->output);
	g_free(run->last);
	recorder_options_deinit(&run->shared);
	target_options_deinit(&run->targets);
	for (size_t i = 0; i < run->printer.event_count; i++)
		g_free((char *)run->printer.names[i]);
}

static GOptionContext *describe_options(struct stat_run *run)
{
	const GOptionArg text = G_OPTION_ARG_FILENAME;
	const GOptionEntry entries[] = {
		{ "by", 0, 0, text, &run->by, "Count each thread or each cpu apart", "WHAT" },
		{ "interval", 'I', 0, text, &run->interval_text,
		  "Print the counts of each TIME, such as 1s", "TIME" },
		{ "repeat", 'r', 0, text, &run->repeat_text,
		  "Run the command N times, and give means with their spread", "N" },
		{ "format", 0, 0, text, &run->format, "text (the default), json or csv", "FORMAT" },
		{ "output", 'o', 0, text, &run->output, "Print to FILE, or with - to stdout",
		  "FILE" },
		{ "duration", 0, 0, text, &run->shared.duration, "Stop counting after TIME",
		  "TIME" },
		{ "wait", 0, 0, G_OPTION_ARG_NONE, &run->shared.wait,
		  "Count until the command's descendants have ended too", NULL },
		G_OPTION_ENTRY_NULL
	};
	GOptionContext *parser = cli_options_new(TARGETS_USAGE, summary, examples, entries);
	target_options_add(&run->targets, parser);
	g_option_context_set_strict_posix(parser, true);
	return parser;
}

static bool choose_events(struct stat_run *run, GError **error)
{
	GArray *events = run->targets.events;
	bool is_default = !events->len;
	if (is_default && !event_specs_parse(events, SOFTWARE_EVENTS "," HARDWARE_EVENTS, error))
		return false;
	for (size_t i = 0; i < events->len; i++) {
		struct event_spec *spec = event_specs_at(events, i);
		bool is_optional = is_default && event_needs_counter(spec);
		if (counters_negotiate(spec, is_optional ? NULL : error)) {
			run->printer.names[i] = event_is_clock(spec) ? g_strdup(spec->name)
								     : event_spec_describe(spec);
			run->printer.units[run->printer.event_count++] =
				event_is_clock(spec) ? "ns" : "count";
		} else if (is_optional) {
			g_array_remove_index(events, i--);
		} else {
			g_prefix_error(error, "cannot count %s: ", spec->name);
			return false;
		}
	}
	return true;
}

static bool parse_timing(struct stat_run *run, GError **error)
{
	if (!cli_parse_number("--repeat", run->repeat_text ?: "1", MAX_REPEATS, &run->repeats,
			      error) ||
	    (run->interval_text &&
	     !cli_parse_duration("--interval", run->interval_text, &run->interval, error)))
		return false;
	run->interval *= NS_PER_US;
	if (run->interval_text && run->interval < MIN_INTERVAL)
		return error_set(error, 0, "cannot use --interval %s: the least is 10ms",
				 run->interval_text);
	return run->repeats == 1 ||
	       (run->targets.command && !run->interval && run->printer.by != COUNTS_BY_THREAD) ||
	       error_set(
		       error, 0,
		       "--repeat needs a command, and goes with neither --interval nor --by thread");
}

/* By the first line of text, of text with -I, of CSV and of JSON. */
static bool is_earlier_output(GBytes *head, const void *unused)
{
	return g_regex_match_simple(
		"\\A(.* · .* elapsed| *seconds  |time_ns,event,|{\"command\":.*\"elapsed_ns\")",
		g_bytes_get_data(head, NULL), G_REGEX_RAW, 0);
}

static bool understand(struct stat_run *run, char **operands, GError **error)
{
	static const char *const groupings[] = { "all", "thread", "cpu", NULL };
	static const char *const formats[] = { "text", "json", "csv", NULL };
	int by = cli_parse_choice("--by", run->by, groupings, error);
	int format = by < 0 ? -1 : cli_parse_choice("--format", run->format, formats, error);
	run->targets.prefers_members = true;
	if (format < 0 || !target_options_understand(&run->targets, "stat", operands, error))
		return false;
	run->printer =
		(struct counts_printer){ stderr, format, by, .command = run->targets.description };
	run->shared.output = g_strdup("/dev/null");
	run->shared.is_quiet = true;
	if (!parse_timing(run, error) || !choose_events(run, error))
		return false;
	const struct replaceable rule = { .test = is_earlier_output,
					  .kind = "an output of tally stat",
					  .option = "-o" };
	if (run->output)
		run->printer.out = g_str_equal(run->output, "-")
					   ? stdout
					   : replaceable_open(run->output, &rule, error);
	return run->printer.out;
}

static struct engine *start_engine(void *context, struct recording *recording, pid_t child,
				   char **caveat, GError **error)
{
	struct stat_run *run = context;
	run->due = clock_now() + run->interval;
	struct counters_options options = { run->targets.events, run->printer.by,
					    run->interval || run->shared.duration || !child,
					    target_options_resolve(&run->targets, child) };
	return counters_new(recording, &options, error);
}

static void take_counts(void *context, struct engine *engine)
{
	struct stat_run *run = context;
	g_autofree struct counts *before = run->last;
	run->last = counters_read(engine);
	g_autofree struct counts *change = counts_since(run->last, before);
	if (run->interval)
		counts_print_interval(&run->printer, change, run->last->elapsed);
}

static void watch(void *context, struct engine *engine)
{
	struct stat_run *run = context;
	if (!run->interval)
		return;
	if (clock_now() >= run->due)
		take_counts(run, engine);
	while (run->due <= clock_now())
		run->due += run->interval;
	engine->drain_interval_ms =
		(int)MIN((run->due - clock_now()) / NS_PER_MS + 1, MIN_INTERVAL / NS_PER_MS);
}

/* Leaves the counts in `run->last`, if it got as far as counting. */
static int run_once(struct stat_run *run)
{
	return recorder_run(&run->shared,
			    &(struct supervisor_job){ .engine_name = "stat",
						      .command = run->targets.command,
						      .description = run->targets.description,
						      .start = start_engine,
						      .context = run,
						      .watch = watch,
						      .conclude = take_counts });
}

/* Each run has a process of its own, so that the command starts with our own signals and limits. */
static int run_repeatedly(struct stat_run *run, GPtrArray *results)
{
	g_autoptr(GError) error = NULL;
	AUTO(signal_relay)
	relay = signal_relay_new_for_recorders(run->targets.command, NULL, &error);
	if (!relay)
		return recorder_fail(error);
	size_t size = counts_size(sysconf(_SC_NPROCESSORS_CONF));
	struct counts *shared =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	int status = shared == MAP_FAILED ? CLI_RECORDER_ERROR : 0;
	int interruption = 0;
	while (!status && !interruption && results->len < (size_t)run->repeats) {
		shared->runs = 0;
		pid_t child = signal_relay_fork(relay);
		if (!child) {
			status = run_once(run);
			if (run->last)
				memcpy(shared, run->last, counts_size(run->last->row_count));
			_exit(status);
		}
		/* Ctrl-C ends the run at hand, and those before it are still printed. */
		status = child > 0 && !signal_relay_wait(relay, &status, &interruption) &&
					 WIFEXITED(status)
				 ? WEXITSTATUS(status)
				 : CLI_RECORDER_ERROR;
		if (shared->runs && (!status || !results->len))
			g_ptr_array_add(results, counts_since(shared, NULL));
	}
	if (status && results->len)
		cli_say("the command exited with status %d, so it was not run again", status);
	munmap(shared, size);
	return !status && interruption ? 128 + interruption : status;
}

int cli_stat(int argc, char **argv)
{
	SCOPED(stat_run) run = { 0 };
	g_autoptr(GOptionContext) parser = describe_options(&run);
	g_autoptr(GError) error = NULL;
	if (!cli_options_parse(parser, &argc, &argv, &error) || !understand(&run, argv, &error))
		return recorder_fail(error);
	g_autoptr(GPtrArray) results = g_ptr_array_new_with_free_func(g_free);
	int status = run.repeats > 1 ? run_repeatedly(&run, results) : run_once(&run);
	if (run.last && !run.interval)
		g_ptr_array_add(results, counts_since(run.last, NULL));
	g_autofree struct counts *mean = results->len ? counts_average(results) : NULL;
	if (mean)
		counts_print(&run.printer, mean);
	if (mean && !run.targets.event_lists && !pmu_has_core() &&
	    run.printer.format == COUNTS_TEXT)
		fprintf(run.printer.out, "\nThis machine has no hardware counters%s.\n",
			count_processor_check(NULL)
				? "; tally count gives instructions without them"
				: "");
	if (!fflush(run.printer.out) && !ferror(run.printer.out))
		return status;
	cli_say("cannot write the counts: %s", g_strerror(errno));
	return CLI_RECORDER_ERROR;
}
