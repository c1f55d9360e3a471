#include "cli/cli.h"
#include "cli/engines.h"
#include "cli/options/targets.h"
#include "heap/processor.h"
#include "text/quantity.h"

#define CPU_FREQUENCY 999
#define MAX_SAMPLE_BYTES (UINT64_C(1) << 32)

static const char summary[] =
	"Records every heap allocation of a command with its whole call stack: who allocates, who\n"
	"holds memory at the peak, and who never frees. Exits with the command's status.\n"
	"With -p, records how a running process grows from now on, and then leaves it as it was.";

static const char examples[] =
	"Examples:\n"
	"  tally heap -- ./server --selftest\n"
	"  tally heap --leaks --fds -- ./parse input.json\n"
	"  tally heap --sample 512K -- ./server\n"
	"  tally heap -p 1234 --duration 60s\n"
	"  tally heap --allocator malloc=pool_get,free=pool_put -- ./server\n";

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
	bool attaches = options->targets.pids->len;
	if (attaches && *command)
		return error_set(error, 0, "give either a command or -p, not both");
	if (attaches && processor.attach_refusal)
		return error_set(error, 0, "%s", processor.attach_refusal);
	if (attaches && options->frequency)
		return error_set(error, 0,
				 "cannot use --with-cpu with -p; run tally record -p beside this");
	if (attaches && options->settings.features & AGENT_FDS)
		return error_set(
			error, 0,
			"cannot use --fds with -p: descriptors are followed only from a program's start");
	return attaches || *command ||
	       error_set(error, 0,
			 "no command to record; use tally heap -- COMMAND, or tally heap -p PID");
}

static bool parse_allocators(char **texts, GArray *named, GError **error)
{
	for (; texts && *texts; texts++) {
		if (!allocators_parse(*texts, named, error))
			return false;
	}
	return true;
}

static struct engine *start_engine(void *context, struct recording *recording, pid_t child,
				   char **caveat, GError **error)
{
	struct heap_options *options = context;
	options->targets.child = child;
	return heap_new(recording, options, error);
}

static char *describe_pids(const GArray *pids)
{
	GString *text = g_string_new("pid ");
	for (size_t i = 0; i < pids->len; i++)
		g_string_append_printf(text, "%s%d", i ? "," : "", g_array_index(pids, pid_t, i));
	return g_string_free(text, false);
}

int cli_heap_run(const struct recorder_options *shared, struct heap_options options, char **command)
{
	options.targets.program = command[0];
	g_autofree char *description = *command ? NULL : describe_pids(options.targets.pids);
	const struct supervisor_job job = { .engine_name = "heap",
					    .command = *command ? command : NULL,
					    .description = description,
					    .start = start_engine,
					    .context = &options };
	return recorder_run_with_runtime_flags(shared, job);
}

int cli_heap(int argc, char **argv)
{
	SCOPED(recorder_options) shared = { 0 };
	gboolean leaks = false;
	gboolean mappings = false;
	gboolean descriptors = false;
	gboolean with_cpu = false;
	g_autofree char *sample = NULL;
	g_auto(GStrv) pid_lists = NULL;
	g_auto(GStrv) allocators = NULL;
	gboolean no_children = false;
	const GOptionEntry entries[] = {
		{ "pid", 'p', 0, G_OPTION_ARG_FILENAME_ARRAY, &pid_lists,
		  "Attach to these processes and their descendants, until they end or Ctrl-C",
		  "PID,..." },
		TARGETS_NO_CHILDREN_OPTION(&no_children),
		{ "allocator", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &allocators,
		  "Hook these functions too, by name or address: malloc=F,free=F[,realloc=F][,calloc=F]",
		  "FUNCTIONS" },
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
		RECORDER_RUNTIME_FLAGS_OPTION(&shared),
		G_OPTION_ENTRY_NULL
	};
	g_autoptr(GOptionContext) parser =
		cli_options_new("(-- COMMAND... | -p PID)", summary, examples, entries);
	recorder_add_options(&shared, parser);
	g_autoptr(GError) error = NULL;
	if (!cli_options_parse(parser, &argc, &argv, &error))
		return recorder_fail(error);

	g_autoptr(GArray) pids = g_array_new(false, false, sizeof(pid_t));
	g_autoptr(GArray) named = allocators_new_list();
	struct heap_options options = {
		.targets = { .pids = pids,
			     .with_descendants = !no_children,
			     .named_functions = named },
		.settings.features = (leaks ? AGENT_LEAKS : 0) | (mappings ? AGENT_MMAP : 0) |
				     (descriptors ? AGENT_FDS : 0),
		.frequency = with_cpu ? CPU_FREQUENCY : 0,
	};
	if ((sample && !parse_bytes(sample, &options.settings.sample_bytes, &error)) ||
	    !target_pids_parse(pid_lists, pids, &error) ||
	    !parse_allocators(allocators, named, &error) || !check_options(&options, argv, &error))
		return recorder_fail(error);
	return cli_heap_run(&shared, options, argv);
}
