#include "cli/targets.h"

bool cli_parse_number(const char *option, const char *text, uint64_t maximum, int *number,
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
		if (!cli_parse_number("-p", *word, INT_MAX, &pid, error))
			return false;
		g_array_append_val(pids, pid);
	}
	return true;
}

void target_options_deinit(struct target_options *options)
{
	g_strfreev(options->pid_lists);
	g_strfreev(options->event_lists);
	g_free(options->description);
	g_clear_pointer(&options->pids, g_array_unref);
	g_clear_pointer(&options->events, g_array_unref);
}

void target_options_add(struct target_options *options, GOptionContext *parser)
{
	const GOptionEntry entries[] = {
		{ "event", 'e', 0, G_OPTION_ARG_FILENAME_ARRAY, &options->event_lists,
		  "Use this event; may be repeated. tally events lists them", "EVENT" },
		{ "pid", 'p', 0, G_OPTION_ARG_FILENAME_ARRAY, &options->pid_lists,
		  "Watch these running processes, until they end or Ctrl-C", "PID,..." },
		G_OPTION_ENTRY_NULL
	};
	g_option_context_add_main_entries(parser, entries, NULL);
}

bool target_options_understand(struct target_options *options, const char *verb, char **operands,
			       GError **error)
{
	options->events = event_specs_new();
	for (char **list = options->event_lists; list && *list; list++) {
		if (!event_specs_parse(options->events, *list, error))
			return false;
	}
	g_autofree char *pid_list =
		options->pid_lists ? g_strjoinv(",", options->pid_lists) : g_strdup("");
	options->pids = g_array_new(false, false, sizeof(pid_t));
	options->command = *operands ? operands : NULL;
	options->description =
		*operands ? tasks_quote_command(operands) : g_strconcat("pid ", pid_list, NULL);
	if (!parse_pids(pid_list, options->pids, error))
		return false;
	if (options->command && options->pids->len)
		return error_set(error, 0, "give either a command or -p, not both");
	return options->command || options->pids->len ||
	       error_set(error, 0, "no command to %s; use tally %s -- COMMAND, or tally %s -p PID",
			 g_str_equal(verb, "stat") ? "count" : verb, verb, verb);
}

struct targets target_options_resolve(const struct target_options *options, pid_t child)
{
	return (struct targets){ child, (const pid_t *)options->pids->data, options->pids->len };
}
