#include "cli/cli.h"
#include "cli/selection.h"
#include "cli/supervisor.h"
#include "record/capture_timer.h"
#include "record/sampler.h"

#define DEFAULT_FREQUENCY "999"
#define MAX_FREQUENCY 100000 /* the kernel's clock events tick no faster */

static const char summary[] =
	"Samples where a command or running processes spend CPU time, with whole call stacks.\n"
	"Threads and descendants are followed. Exits with the command's status.";

static const char examples[] = "Examples:\n"
			       "  tally record -- make -j8\n"
			       "  tally record -F 5000 -o quick.tally -- ./parse input.json\n"
			       "  tally record -p 1234 --duration 10s\n";

static bool parse_number(const char *option, const char *text, uint64_t maximum, int *number,
			 GError **error)
{
	guint64 value;
	if (!g_ascii_string_to_unsigned(text, 10, 1, maximum, &value, NULL))
		return error_set(error, 0,
				 "cannot use %s %s: expected a number from 1 to %" G_GUINT64_FORMAT,
				 option, text, maximum);
	*number = (int)value;
	return true;
}

static bool parse_pids(const char *list, GArray *pids, GError **error)
{
	g_auto(GStrv) words = g_strsplit_set(list, ", \n", -1);
	for (char **word = words; *word; word++) {
		pid_t pid;
		if (!**word)
			continue;
		if (!parse_number("-p", *word, INT_MAX, &pid, error))
			return false;
		g_array_append_val(pids, pid);
	}
	return true;
}

static bool check_targets(bool has_command, bool has_pids, GError **error)
{
	if (has_command && has_pids)
		return error_set(error, 0, "give either a command or -p, not both");
	return has_command || has_pids ||
	       error_set(
		       error, 0,
		       "no command to record; use tally record -- COMMAND, or tally record -p PID");
}

struct request {
	struct sampler_options options;
	const char *program; /* NULL with -p */
};

static struct engine *start_engine(void *context, struct recording *recording, pid_t child,
				   char **caveat, GError **error)
{
	struct request *request = context;
	struct sampler_options *options = &request->options;
	options->waiting_child = child;
	g_autoptr(GError) refusal = NULL;
	bool falls_back =
		options->capture == CAPTURE_AUTO && child && !sampler_is_allowed(&refusal);
	if (options->capture != CAPTURE_TIMER && !falls_back)
		return sampler_new(recording, options, caveat, error);
	if (!child) {
		error_set(error, 0,
			  "the timer capture cannot attach to a running process; give a command");
		return NULL;
	}
	struct timer_options timer = { request->program, .frequency = options->frequency };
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

int cli_record(int argc, char **argv)
{
	SCOPED(supervisor_options) shared = { 0 };
	g_autofree char *frequency = NULL;
	g_autofree char *capture = NULL;
	g_auto(GStrv) pid_lists = NULL;
	const GOptionEntry entries[] = {
		{ "pid", 'p', 0, G_OPTION_ARG_FILENAME_ARRAY, &pid_lists,
		  "Record these running processes, until they end or Ctrl-C", "PID,..." },
		{ "frequency", 'F', 0, G_OPTION_ARG_FILENAME, &frequency,
		  "Take HZ samples in each second of CPU time (" DEFAULT_FREQUENCY ")", "HZ" },
		{ "capture", 0, 0, G_OPTION_ARG_FILENAME, &capture,
		  "How stacks are taken: auto (the best allowed), bpf, perf or timer", "KIND" },
		G_OPTION_ENTRY_NULL
	};
	g_autoptr(GOptionContext) parser =
		cli_options_new("(-- COMMAND... | -p PID)", summary, examples, entries);
	supervisor_add_options(&shared, parser);
	g_autoptr(GError) error = NULL;
	if (!cli_options_parse(parser, &argc, &argv, &error))
		return supervisor_fail(error);

	static const char *const captures[] = { "auto", "bpf", "perf", "timer", NULL };
	g_autofree char *pid_list = pid_lists ? g_strjoinv(",", pid_lists) : g_strdup("");
	g_autoptr(GArray) pids = g_array_new(false, false, sizeof(pid_t));
	struct sampler_options options = { 0 };
	int kind = cli_parse_choice("--capture", capture, captures, &error);
	if (kind < 0 ||
	    !parse_number("-F", frequency ?: DEFAULT_FREQUENCY, MAX_FREQUENCY, &options.frequency,
			  &error) ||
	    !parse_pids(pid_list, pids, &error) || !check_targets(argc, pids->len, &error))
		return supervisor_fail(error);
	options.capture = kind;
	options.pids = (const pid_t *)pids->data;
	options.pid_count = pids->len;

	g_autofree char *description = g_strconcat("pid ", pid_list, NULL);
	struct supervisor_job job = { "record", argc ? argv : NULL, description,
				      .start = start_engine,
				      &(struct request){ options, argv[0] } };
	return supervisor_run(&shared, &job);
}
