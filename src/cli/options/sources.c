#include "cli/options/sources.h"

#include <sys/stat.h>
#include <unistd.h>

#include "cli/cli.h"

void source_options_add(struct source_search *search, GOptionContext *options)
{
	const GOptionArg list = G_OPTION_ARG_FILENAME_ARRAY;
	const GOptionEntry entries[] = {
		{ "source-dir", 0, 0, list, &search->folders,
		  "Show source files from here too, not only from the current folder", "DIR" },
		{ "path-map", 0, 0, list, &search->path_maps,
		  "Look in NEW for source that was built in OLD", "OLD=NEW" },
		{ 0 },
	};
	g_option_context_add_main_entries(options, entries, NULL);
}

int64_t source_options_written_ns(char *const *paths)
{
	static char *const usual[] = { CLI_DEFAULT_FILE, NULL };
	int64_t oldest = 0;
	for (paths = *paths ? paths : usual; *paths; paths++) {
		struct stat status;
		int failed = g_str_equal(*paths, "-") ? fstat(STDIN_FILENO, &status)
						      : stat(*paths, &status);
		if (failed || !S_ISREG(status.st_mode))
			continue;
		int64_t time = status.st_mtim.tv_sec * INT64_C(1000000000) + status.st_mtim.tv_nsec;
		oldest = oldest ? MIN(oldest, time) : time;
	}
	return oldest;
}
