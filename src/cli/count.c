#include "count/count.h"

#include "cli/cli.h"
#include "cli/selection.h"
#include "cli/supervisor.h"

static const char summary[] =
	"Counts exactly how often each instruction, call and jump of a command runs. It needs no\n"
	"privilege and no hardware counters. Exits with the command's status.";

static const char examples[] = "Examples:\n"
			       "  tally count -- ./parse input.json\n"
			       "  tally count --toggle-collect 'bench_*' -- ./benchmarks\n"
			       "  tally count --stacks -- ./parse input.json\n";

struct watch_option {
	const char *name;
	enum function_flags flag;
	char **globs;
};

struct count_arguments {
	gboolean stacks;
	char *instrument_at_start;
	char *collect_at_start;
	struct watch_option watches[4];
};

static void count_arguments_deinit(struct count_arguments *arguments)
{
	g_free(arguments->instrument_at_start);
	g_free(arguments->collect_at_start);
	for (size_t i = 0; i < G_N_ELEMENTS(arguments->watches); i++)
		g_strfreev(arguments->watches[i].globs);
}

static GOptionContext *describe_options(struct count_arguments *arguments)
{
	const GOptionArg text = G_OPTION_ARG_FILENAME;
	const GOptionArg list = G_OPTION_ARG_FILENAME_ARRAY;
	const GOptionEntry entries[] = {
		{ "stacks", 0, 0, G_OPTION_ARG_NONE, &arguments->stacks,
		  "Keep costs by whole calling context, for exact flame graphs", NULL },
		{ "instr-atstart", 0, 0, text, &arguments->instrument_at_start,
		  "With no, count only once the program or tally ctl starts it", "yes|no" },
		{ "collect-atstart", 0, 0, text, &arguments->collect_at_start,
		  "With no, a thread counts only once it toggles collection", "yes|no" },
		{ "toggle-collect", 0, 0, list, &arguments->watches[0].globs,
		  "Toggle collection on entering and leaving these functions", "GLOB" },
		{ "dump-before", 0, 0, list, &arguments->watches[1].globs,
		  "Set a mark on entering these functions", "GLOB" },
		{ "dump-after", 0, 0, list, &arguments->watches[2].globs,
		  "Set a mark on leaving these functions", "GLOB" },
		{ "zero-before", 0, 0, list, &arguments->watches[3].globs,
		  "Drop the counts since the last mark on entering these functions", "GLOB" },
		G_OPTION_ENTRY_NULL
	};
	return cli_options_new("-- COMMAND...", summary, examples, entries);
}

static bool parse_answer(const char *option, const char *text, bool *answer, GError **error)
{
	static const char *const answers[] = { "no", "yes", NULL };
	int choice = text ? cli_parse_choice(option, text, answers, error) : *answer;
	*answer = choice > 0;
	return choice >= 0;
}

static bool understand(const struct count_arguments *arguments, struct count_options *options,
		       GError **error)
{
	for (size_t i = 0; i < G_N_ELEMENTS(arguments->watches); i++) {
		const struct watch_option *option = &arguments->watches[i];
		for (char **glob = option->globs; glob && *glob; glob++)
			g_array_append_vals(
				options->watches,
				&(struct watch){ option->name, *glob, .flag = option->flag }, 1);
	}
	options->by_context = arguments->stacks;
	options->counts_at_start = true;
	options->collects_at_start = !arguments->watches[0].globs;
	return parse_answer("--instr-atstart", arguments->instrument_at_start,
			    &options->counts_at_start, error) &&
	       parse_answer("--collect-atstart", arguments->collect_at_start,
			    &options->collects_at_start, error) &&
	       (options->program ||
		error_set(error, 0, "no command to count; use tally count -- COMMAND"));
}

static struct engine *start_engine(void *options, struct recording *recording, pid_t child,
				   char **caveat, GError **error)
{
	return count_new(recording, options, error);
}

int cli_count(int argc, char **argv)
{
	SCOPED(supervisor_options) shared = { 0 };
	SCOPED(count_arguments)
	arguments = { .watches = {
			      { "--toggle-collect", .flag = FUNCTION_TOGGLES },
			      { "--dump-before", .flag = FUNCTION_MARK_BEFORE },
			      { "--dump-after", .flag = FUNCTION_MARK_AFTER },
			      { "--zero-before", .flag = FUNCTION_ZERO_BEFORE },
		      } };
	g_autoptr(GOptionContext) parser = describe_options(&arguments);
	supervisor_add_options(&shared, parser);
	g_autoptr(GError) error = NULL;
	if (!cli_options_parse(parser, &argc, &argv, &error))
		return supervisor_fail(error);
	g_autoptr(GArray) watches = g_array_new(false, false, sizeof(struct watch));
	struct count_options options = { argv[0], .watches = watches };
	if (!understand(&arguments, &options, &error))
		return supervisor_fail(error);
	return supervisor_run(&shared, &(struct supervisor_job){ "count", argv,
								 .start = start_engine, &options });
}
