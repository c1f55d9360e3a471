#include "tools.h"

#include <stdlib.h>
#include <string.h>

static char *directory;
static char *output;

GStrv tool_lines(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *command = g_strdup_vprintf(format, arguments);
	va_end(arguments);

	g_auto(GStrv) environment = g_environ_unsetenv(g_get_environ(), "DEBUGINFOD_URLS");
	environment = g_environ_setenv(environment, "LC_ALL", "C", TRUE);
	g_autofree char *text = NULL;
	size_t count = 0;
	int status;
	if (!g_spawn_sync(directory, (char *[]){ "/bin/sh", "-c", command, NULL }, environment, 0,
			  NULL, NULL, &text, NULL, &status, NULL) ||
	    status != 0)
		g_error("failed: %s", command);

	/* g_strsplit() takes quadratic time under AddressSanitizer. */
	size_t size = strlen(text);
	for (size_t i = 0; i < size; i++)
		count += text[i] == '\n';
	GStrv lines = g_new0(char *, count + 1);
	const char *start = text;
	for (size_t i = 0; i < count; i++) {
		const char *end = memchr(start, '\n', text + size - start);
		lines[i] = g_strndup(start, end - start);
		start = end + 1;
	}
	return lines;
}

static void remove_directory(void)
{
	g_strfreev(tool_lines("rm -r '%s'", directory));
}

const char *tool_build(const char *compiler_and_flags, const char *source)
{
	if (!directory) {
		directory = g_dir_make_tmp("tally-unit-XXXXXX", NULL);
		output = g_build_filename(directory, "program", NULL);
		atexit(remove_directory);
	}
	g_strfreev(tool_lines(
		"rm -f program && %s -D_GNU_SOURCE \"$TALLY_TEST_DATA/../programs/%s\" -o program",
		compiler_and_flags, source));
	return output;
}
