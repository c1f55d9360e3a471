#include "cli/cli.h"

#include <stdio.h>
#include <string.h>

#include "cli/doctor/remedy.h"
#include "os/error.h"
#include "text/quantity.h"
#include "text/terminal.h"

void cli_say(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *message = g_strdup_vprintf(format, arguments);
	va_end(arguments);

	g_autofree char *line = g_utf8_make_valid(message, -1);
	for (char *at = line; *at; at++) {
		if (g_ascii_iscntrl(*at))
			*at = '?';
	}
	fprintf(stderr, "tally: %s\n", line);
}

char *cli_quote_file(const char *path)
{
	g_autofree char *operand = g_strconcat(path[0] == '-' && path[1] ? "./" : "", path, NULL);
	return terminal_quote(operand);
}

int cli_fail(const GError *error)
{
	cli_say("%s%s", error->message, remedy_is_privilege(error->message) ? CLI_SEE_DOCTOR : "");
	return CLI_ERROR;
}

GOptionContext *cli_options_new(const char *usage, const char *summary, const char *examples,
				const GOptionEntry *entries)
{
	GOptionContext *options = g_option_context_new(usage);
	g_option_context_set_summary(options, summary);
	g_option_context_set_description(options, examples);
	g_option_context_add_main_entries(options, entries, NULL);
	return options;
}

/* GLib wants a space in -F999. The new list is kept, as the operands will point into it. */
static bool detach_first_number(int *argc, char ***argv)
{
	static GPtrArray *words;
	int at = 1;
	while (at < *argc && !g_regex_match_simple("^-[A-Za-z][0-9]", (*argv)[at], G_REGEX_RAW, 0))
		at++;
	if (at == *argc)
		return false;
	words = g_ptr_array_new();
	for (int i = 0; i <= *argc; i++) {
		if (i == at)
			g_ptr_array_add(words, g_strndup((*argv)[i], strlen("-F")));
		g_ptr_array_add(words, i == at ? (*argv)[i] + strlen("-F") : (*argv)[i]);
	}
	*argv = (char **)words->pdata;
	++*argc;
	return true;
}

bool cli_options_parse(GOptionContext *options, int *argc, char ***argv, GError **error)
{
	g_autoptr(GError) cause = NULL;
	while (!g_option_context_parse(options, argc, argv, &cause)) {
		if (!detach_first_number(argc, argv))
			return error_set(error, 0, "%s; see %s --help", cause->message,
					 g_get_prgname());
		g_clear_error(&cause);
	}

	/* Drop the command's name, and the "--" that GLib leaves before an operand with a dash. */
	char **operands = *argv + 1;
	int count = *argc - 1;
	bool separator_left = false;
	for (int i = 0; i < count && !separator_left; i++) {
		separator_left = g_str_equal(operands[i], "--");
		if (separator_left)
			memmove(&operands[i], &operands[i + 1], (count - i - 1) * sizeof(char *));
	}
	*argc = count - separator_left;
	*argv = operands;
	operands[*argc] = NULL;
	return true;
}

bool cli_parse_duration(const char *option, const char *text, int64_t *microseconds, GError **error)
{
	return quantity_parse_duration(text, microseconds) ||
	       error_set(error, 0, "cannot use %s %s: expected a time such as 10s, 250ms or 2m",
			 option, text);
}
