#include "cli/cli.h"
#include "cli/engines.h"
#include "text/quantity.h"

#define CPU_FREQUENCY 999
#define MAX_SAMPLE_BYTES (UINT64_C(1) << 32)

static const char summary[] =
	"Records every heap allocation of a command with its whole call stack: who allocates, who\n"
	"holds memory at the peak, and who never frees. Exits with the command's status.";

static const char examples[] = "Examples:\n"
			       "  tally heap -- ./server --selftest\n"
			       "  tally heap --leaks --fds -- ./parse input.json\n"
			       "  tally heap --sample 512K -- ./server\n";

static bool parse_bytes(const char *text, uint64_t *bytes, GError **error)
{
	int64_t size = 0;
	bool is_sound =
		quantity_parse_size(text, &size) && size >= 1 && size <= (int64_t)MAX_SAMPLE_BYTES;
	*bytes = size;
	return is_sound ||
	       error_set(error, 0,
			 "cannot use --sample %s: expected a size from 1 to 4G, such as 512K",
			 text);
}

static bool check_options(const struct heap_options *options, char **command, GError **error)
{
	if (options->settings.sample_bytes && options->settings.features & AGENT_LEAKS)
		return error_set(
			error, 0,
			"cannot use both --leaks and --sample: the search for leaks needs every block");
	return *command || error_set(error, 0, "no command to record; use tally heap -- COMMAND");
}

static struct engine *start_engine(void *options, struct recording *recording, pid_t child,
				   char **caveat, GError **error)
{
	return heap_new(recording, options, error);
}

int cli_heap_run(const struct recorder_options *shared, struct heap_options options, char **command)
{
	options.program = command[0];
	const struct supervisor_job job = { .engine_name = "heap",
					    .command = command,
					    .start = start_engine,
					    .context = &options };
	return recorder_run(shared, &job);
}

int cli_heap(int argc, char **argv)
{
	SCOPED(recorder_options) shared = { 0 };
	gboolean leaks = false;
	gboolean mappings = false;
	gboolean descriptors = false;
	gboolean with_cpu = false;
	g_autofree char *sample = NULL;
	const GOptionEntry entries[] = {
		{ "leaks", 0, 0, G_OPTION_ARG_NONE, &leaks,
		  "At the end and at marks, tell unreachable blocks from those still referenced",
		  NULL },
		{ "mmap", 0, 0, G_OPTION_ARG_NONE, &mappings, "Record anonymous mappings too",
		  NULL },
		{ "fds", 0, 0, G_OPTION_ARG_NONE, &descriptors,
		  "Record the descriptors that are opened and left open", NULL },
		{ "with-cpu", 0, 0, G_OPTION_ARG_NONE, &with_cpu, "Sample CPU time too", NULL },
		{ "sample", 0, 0, G_OPTION_ARG_FILENAME, &sample,
		  "Estimate from one allocation in about BYTES, such as 512K, at almost no cost",
		  "BYTES" },
		G_OPTION_ENTRY_NULL
	};
	g_autoptr(GOptionContext) parser =
		cli_options_new("-- COMMAND...", summary, examples, entries);
	recorder_add_options(&shared, parser);
	g_autoptr(GError) error = NULL;
	if (!cli_options_parse(parser, &argc, &argv, &error))
		return recorder_fail(error);

	struct heap_options options = {
		.settings.features = (leaks ? AGENT_LEAKS : 0) | (mappings ? AGENT_MMAP : 0) |
				     (descriptors ? AGENT_FDS : 0),
		.frequency = with_cpu ? CPU_FREQUENCY : 0,
	};
	if ((sample && !parse_bytes(sample, &options.settings.sample_bytes, &error)) ||
	    !check_options(&options, argv, &error))
		return recorder_fail(error);
	return cli_heap_run(&shared, options, argv);
}
