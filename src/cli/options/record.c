#include "cli/options/record.h"

#include "cli/options/selection.h"
#include "cli/options/targets.h"

#define DEFAULT_FREQUENCY "999"

void record_arguments_deinit(struct record_arguments *arguments)
{
	g_free(arguments->frequency);
	g_free(arguments->capture);
}

GOptionEntry *record_arguments_describe(struct record_arguments *arguments)
{
	const GOptionEntry entries[] = {
		{ "frequency", 'F', 0, G_OPTION_ARG_FILENAME, &arguments->frequency,
		  "Take HZ samples in each second of CPU time (" DEFAULT_FREQUENCY ")", "HZ" },
		{ "capture", 0, 0, G_OPTION_ARG_FILENAME, &arguments->capture,
		  "How stacks are taken: auto (the best allowed), bpf, perf or timer", "KIND" },
		G_OPTION_ENTRY_NULL
	};
	return g_memdup2(entries, sizeof(entries));
}

bool record_arguments_understand(const struct record_arguments *arguments,
				 struct sampler_options *options, GError **error)
{
	static const char *const captures[] = { "auto", "bpf", "perf", "timer", NULL };
	int kind = cli_parse_choice("--capture", arguments->capture, captures, error);
	if (kind < 0)
		return false;
	options->capture = kind;
	return cli_parse_number("-F", arguments->frequency ?: DEFAULT_FREQUENCY,
				SAMPLER_MAX_FREQUENCY, &options->frequency, error);
}
