/* ocount: tally stat, in OProfile's layouts. */
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/options/targets.h"
#include "compat/compat.h"
#include "compat/oprofile/events.h"
#include "compat/oprofile/session.h"
#include "os/clock.h"
#include "os/proc_files.h"
#include "os/replaceable.h"
#include "recording/output_place.h"
#include "stat/counters.h"
#include "text/text.h"
#include "text/units.h"

#define INTERVAL_STEP_MS 100

struct ocount {
	/* As typed. */
	const char *processes, *threads, *cpus, *interval_text, *output;
	bool is_system_wide, by_thread, by_cpu, is_brief;
	/* As understood. */
	struct target_options targets;
	char **tids; /* the only rows that count; or NULL */
	int64_t interval;
	int intervals_left; /* 0 for no end */
	FILE *out;
	struct counts *last;
	int64_t due;
	bool is_over;
};

static void ocount_deinit(struct ocount *count)
{
	target_options_deinit(&count->targets);
	g_strfreev(count->tids);
	g_free(count->last);
}

static bool keeps_row(const struct ocount *count, const struct counts_row *row)
{
	char tid[16];
	snprintf(tid, sizeof(tid), "%u", row->key);
	return !count->tids || g_strv_contains((const char *const *)count->tids, tid);
}

static void print_value(const struct ocount *count, size_t event, const char *key, double value,
			double coverage)
{
	const struct event_spec *spec = event_specs_at(count->targets.events, event);
	g_autofree char *name = op_event_name(spec->name);
	g_autofree char *levels =
		g_strdup_printf("%s:0:%d:%d", name, spec->in_kernel, spec->in_user);
	const char *shown = spec->in_kernel && spec->in_user ? name : levels;
	if (count->is_brief)
		fprintf(count->out,
			strchr(shown, ',') ? "%s%s\"%s\",%.0f,%.2f\n" : "%s%s%s,%.0f,%.2f\n", key,
			*key ? "," : "", shown, value, 100 * coverage);
	else
		fprintf(count->out, "\t%-31s %-*s%-24s %.2f\n", shown, *key ? 12 : 0, key,
			units_count(llround(value)).text, 100 * coverage);
}

static void print_title(const struct ocount *count, const struct counts *counts)
{
	bool is_scaled = false;
	for (size_t event = 0; event < count->targets.events->len; event++)
		is_scaled |= counts_coverage(counts, event) < 1;
	g_autofree char *target = text_printable(count->targets.description);
	const char *column = count->by_cpu ? "CPU" : count->by_thread ? "Task ID" : "";
	fprintf(count->out, "Event counts (%s) for %s:\n\t%-31s %-*s%-24s %% time counted\n",
		is_scaled ? "scaled" : "actual", target, "Event", *column ? 12 : 0, column,
		"Count");
}

static void print_counts(const struct ocount *count, const struct counts *counts)
{
	long long now = time(NULL);
	if (count->interval)
		fprintf(count->out,
			count->is_brief ? "timestamp,%lld\n"
					: "\nCurrent time (seconds since epoch): %lld\n",
			now);
	else if (!count->is_brief)
		fprintf(count->out, "\nEvents were actively counted for %.1f seconds.\n",
			(double)counts->elapsed / NS_PER_SECOND);
	if (!count->is_brief)
		print_title(count, counts);
	for (size_t event = 0; event < count->targets.events->len; event++) {
		double sum = 0, coverage = counts_coverage(counts, event);
		for (const struct counts_row *row = counts->rows;
		     row < counts->rows + counts->row_count; row++) {
			char key[16];
			snprintf(key, sizeof(key), "%u", row->key);
			sum += keeps_row(count, row) ? row->values[event] : 0;
			if (keeps_row(count, row) && (count->by_cpu || count->by_thread))
				print_value(count, event, key, row->values[event], coverage);
		}
		if (!count->by_cpu && !count->by_thread)
			print_value(count, event, "", sum, coverage);
	}
	fflush(count->out);
}

static struct engine *start_engine(void *context, struct recording *recording, pid_t child,
				   char **caveat, GError **error)
{
	struct ocount *count = context;
	count->due = clock_now() + count->interval;
	enum counts_grouping by = count->by_cpu			    ? COUNTS_BY_CPU
				  : count->by_thread || count->tids ? COUNTS_BY_THREAD
								    : COUNTS_IN_ALL;
	return counters_new(
		recording,
		&(struct counters_options){ count->targets.events, by, count->interval || !child,
					    target_options_resolve(&count->targets, child) },
		error);
}

static void take_counts(void *context, struct engine *engine)
{
	struct ocount *count = context;
	if (count->is_over)
		return;
	g_autofree struct counts *before = count->last;
	count->last = counters_read(engine);
	g_autofree struct counts *change = counts_since(count->last, before);
	print_counts(count, change);
	count->is_over = count->intervals_left && !--count->intervals_left;
}

static void watch(void *context, struct engine *engine)
{
	struct ocount *count = context;
	if (!count->interval || clock_now() < count->due)
		return;
	take_counts(count, engine);
	while (count->due <= clock_now())
		count->due += count->interval;
}

static bool parse_interval(struct ocount *count, struct recorder_options *options, GError **error)
{
	g_auto(GStrv) parts = g_strsplit(count->interval_text, ":", 2);
	int length;
	if (!cli_parse_number("--time-interval", *parts ?: "", INT_MAX / 2, &length, error) ||
	    (parts[1] && !cli_parse_number("--time-interval MS:", parts[1], INT_MAX,
					   &count->intervals_left, error)))
		return false;
	length = MAX((length + INTERVAL_STEP_MS / 2) / INTERVAL_STEP_MS, 1) * INTERVAL_STEP_MS;
	count->interval = length * NS_PER_MS;
	if (count->intervals_left)
		options->duration =
			g_strdup_printf("%.0fms", (double)length * count->intervals_left);
	return true;
}

/* Counters follow whole processes, so a thread is a row of its process. */
static char *list_owners(char *const *tids, GError **error)
{
	g_autoptr(GString) pids = g_string_new(NULL);
	for (int tid; *tids; tids++) {
		if (!cli_parse_number("--thread-list", *tids, INT_MAX, &tid, error))
			return NULL;
		g_autofree char *status = proc_files_read(tid, "status", NULL);
		const char *owner = status ? strstr(status, "\nTgid:") : NULL;
		if (!owner) {
			error_set(error, ESRCH, "there is no thread %d", tid);
			return NULL;
		}
		g_autofree char *word =
			g_strdup_printf(",%ld,", strtol(owner + strlen("\nTgid:"), NULL, 10));
		if (!strstr(pids->str, word))
			g_string_append(pids, word);
	}
	return g_strdup(pids->str);
}

static bool choose_targets(struct ocount *count, char **command, GError **error)
{
	struct target_options *targets = &count->targets;
	if (!!*command + !!count->processes + !!count->threads + !!count->cpus +
		    count->is_system_wide !=
	    1)
		return error_set(
			error, 0,
			"ocount needs one of a command, --process-list, --thread-list, --cpu-list and --system-wide");
	if (count->by_cpu && (count->by_thread || count->threads))
		return error_set(
			error, 0,
			"--separate-cpu goes with neither --separate-thread nor --thread-list");
	count->tids = count->threads ? g_strsplit(count->threads, ",", -1) : NULL;
	g_autofree char *pids =
		count->tids ? list_owners(count->tids, error) : g_strdup(count->processes ?: "");
	if (!pids)
		return false;
	targets->pid_lists = g_strdupv((char *[]){ pids, NULL });
	targets->is_stand_in = true;
	targets->all = count->is_system_wide;
	targets->cpus = g_strdup(count->cpus);
	if (!target_options_understand(targets, "stat", command, error))
		return false;
	if (count->threads) {
		g_free(targets->description);
		targets->description = g_strconcat("thread ", count->threads, NULL);
	}
	return true;
}

static bool choose_events(struct ocount *count, const GPtrArray *lists, GError **error)
{
	g_autofree char *events =
		op_events_parse(lists, EVENT_FOR_COUNTING, count->targets.events, error);
	for (size_t i = 0; events && i < count->targets.events->len; i++) {
		struct event_spec *spec = event_specs_at(count->targets.events, i);
		if (!counters_negotiate(spec, error)) {
			g_prefix_error(error, "cannot count %s: ", spec->name);
			return false;
		}
	}
	return events;
}

int compat_ocount(int argc, char **argv)
{
	SCOPED(ocount) count = { 0 };
	g_autoptr(GPtrArray) lists = g_ptr_array_new();
	g_autoptr(GPtrArray) operands = g_ptr_array_new();
	const struct flag flags[] = {
		{ "-p", "--process-list", FLAG_TEXT, &count.processes, "PIDS",
		  "Count these processes and their children, until Ctrl-C" },
		{ "-r", "--thread-list", FLAG_TEXT, &count.threads, "TIDS",
		  "Count only these threads" },
		{ "-s", "--system-wide", FLAG_SWITCH, &count.is_system_wide, NULL,
		  "Count the whole machine" },
		{ "-C", "--cpu-list", FLAG_TEXT, &count.cpus, "LIST",
		  "Count these CPUs, such as 0,4-7" },
		{ "-e", "--events", FLAG_LIST, lists, "LIST",
		  "Each is NAME[:MASK[:KERNEL[:USER]]]" },
		{ NULL, "--event", FLAG_LIST, lists, "LIST", "The same" },
		{ "-t", "--separate-thread", FLAG_SWITCH, &count.by_thread, NULL,
		  "Count each thread apart" },
		{ "-c", "--separate-cpu", FLAG_SWITCH, &count.by_cpu, NULL,
		  "Count each CPU apart" },
		{ "-i", "--time-interval", FLAG_TEXT, &count.interval_text, "MS[:N]",
		  "Print the counts of each MS milliseconds, N times" },
		{ "-b", "--brief-format", FLAG_SWITCH, &count.is_brief, NULL, "Print CSV" },
		{ "-f", "--output-file", FLAG_TEXT, &count.output, "FILE", "Print to FILE" },
		OP_VERBOSE_FLAG,
		{ 0 }
	};
	int status = op_parse_flags("[OPTION...] (COMMAND... | -p PIDS | -r TIDS | -s | -C LIST)",
				    flags, true, argv, operands);
	if (status >= 0)
		return status;
	g_autoptr(GError) error = NULL;
	SCOPED(recorder_options) options = { g_strdup("/dev/null"), .is_quiet = true };
	if (!choose_targets(&count, (char **)operands->pdata, &error) ||
	    !choose_events(&count, lists, &error) ||
	    (count.interval_text && !parse_interval(&count, &options, &error)))
		return cli_fail(error);
	const struct replaceable rule = { .test = output_place_is_no_profile,
					  .kind = "a report, but a profile",
					  .option = "-f" };
	count.out = count.output ? replaceable_open(count.output, &rule, &error) : stdout;
	if (!count.out)
		return cli_fail(error);
	status = recorder_run(&options,
			      &(struct supervisor_job){ .engine_name = "stat",
							.command = count.targets.command,
							.description = count.targets.description,
							.start = start_engine,
							.context = &count,
							.watch = watch,
							.conclude = take_counts });
	if (!ferror(count.out) && !fclose(count.out))
		return status;
	cli_say("cannot write %s: %s", count.output ?: "the counts", g_strerror(errno));
	return CLI_ERROR;
}
