#include "cli/options/width.h"

#include "os/error.h"

#define MIN_WIDTH 20
#define MAX_WIDTH 100000

/* Standard output is one for the process, and so is what is said about it. */
static guint64 chosen_width;
static gboolean has_full_names;

static gboolean choose_width(const char *option, const char *text, void *data, GError **error)
{
	return g_ascii_string_to_unsigned(text, 10, MIN_WIDTH, MAX_WIDTH, &chosen_width, NULL) ||
	       error_set(error, 0,
			 "cannot use --width %s: expected a number of columns from %d to %d", text,
			 MIN_WIDTH, MAX_WIDTH);
}

void width_add_options(GOptionContext *options)
{
	const GOptionEntry entries[] = {
		{ "width", 0, G_OPTION_FLAG_FILENAME, G_OPTION_ARG_CALLBACK, choose_width,
		  "Fit text to N columns (the terminal's, or 160 in a pipe)", "N" },
		{ "full-names", 0, 0, G_OPTION_ARG_NONE, &has_full_names,
		  "Shorten and wrap nothing, whatever the width", NULL },
		{ 0 },
	};
	g_option_context_add_main_entries(options, entries, NULL);
}

struct terminal width_terminal(void)
{
	struct terminal terminal = terminal_for(stdout);
	terminal.chart_width = chosen_width ?: terminal.width ?: TERMINAL_USUAL_WIDTH;
	terminal.width = has_full_names ? 0 : terminal.chart_width;
	return terminal;
}

char *width_repeat(void)
{
	GString *text = g_string_new(has_full_names ? " --full-names" : "");
	if (chosen_width)
		g_string_append_printf(text, " --width %" G_GUINT64_FORMAT, chosen_width);
	return g_string_free(text, false);
}
