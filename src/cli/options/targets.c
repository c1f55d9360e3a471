#include "cli/options/targets.h"

#include "os/proc_files.h"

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

bool target_pids_parse(char **lists, GArray *pids, GError **error)
{
	g_autofree char *list = lists ? g_strjoinv(",", lists) : g_strdup("");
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
	g_free(options->cgroup);
	g_free(options->process_group);
	g_free(options->cpus);
	g_strfreev(options->images);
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
		  "Watch these running processes and their descendants", "PID,..." },
		TARGETS_NO_CHILDREN_OPTION(&options->no_children),
		{ "all", 'a', 0, G_OPTION_ARG_NONE, &options->all,
		  "Watch the whole machine, while the command runs if there is one", NULL },
		{ "cgroup", 0, 0, G_OPTION_ARG_FILENAME, &options->cgroup,
		  "Of that, only this cgroup and those below it", "DIR" },
		{ "pgrp", 0, 0, G_OPTION_ARG_FILENAME, &options->process_group,
		  "Only this process group", "ID" },
		{ "cpu", 'C', 0, G_OPTION_ARG_FILENAME, &options->cpus,
		  "Only these CPUs, such as 0,4-7", "LIST" },
		{ "image", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->images,
		  "Only processes that run this program or library", "PATH" },
		G_OPTION_ENTRY_NULL
	};
	g_option_context_add_main_entries(parser, entries, NULL);
}

static bool understand_machine(struct target_options *options, GError **error)
{
	struct machine_filter *filter = &options->filter;
	*filter = (struct machine_filter){ options->cgroup, 0, options->cpus, options->images };
	if (options->process_group && !cli_parse_number("--pgrp", options->process_group, INT_MAX,
							&filter->process_group, error))
		return false;
	bool has_others = options->all || filter->cgroup || filter->cpus || filter->images;
	options->is_machine = has_others || filter->process_group;
	if (!options->is_machine)
		return true;
	if (options->pids->len)
		return error_set(error, 0,
				 "-p goes with none of -a, --cgroup, --pgrp, --cpu and --image");
	g_free(options->description);
	options->description = targets_describe_filter(filter);
	g_autoptr(GArray) members =
		filter->process_group ? proc_files_list(filter->process_group) : NULL;
	if (members && !members->len)
		return error_set(error, 0, "there is no process group %d", filter->process_group);
	options->is_machine = has_others || !options->prefers_members || options->command;
	if (members && !options->is_machine)
		g_array_append_vals(options->pids, members->data, members->len);
	return true;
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
	if (!target_pids_parse(options->pid_lists, options->pids, error))
		return false;
	if (options->no_children && !options->pids->len)
		return error_set(error, 0, "--no-children goes only with -p");
	options->with_descendants =
		options->pids->len && !options->no_children && !options->is_stand_in;
	if (options->command && options->pids->len)
		return error_set(error, 0, "give either a command or -p, not both");
	if (!understand_machine(options, error))
		return false;
	return options->command || options->pids->len || options->is_machine ||
	       error_set(error, 0, "no command to %s; use tally %s -- COMMAND, or tally %s -p PID",
			 g_str_equal(verb, "stat") ? "count" : verb, verb, verb);
}

struct targets target_options_resolve(const struct target_options *options, pid_t child)
{
	return (struct targets){ .waiting_child = options->is_machine ? 0 : child,
				 .pids = (const pid_t *)options->pids->data,
				 .pid_count = options->pids->len,
				 .is_machine = options->is_machine,
				 .filter = options->filter,
				 .with_descendants = options->with_descendants };
}

size_t target_options_count_left_out(const struct target_options *options)
{
	if (!options->no_children)
		return 0;
	g_autoptr(GArray) pids = g_array_copy(options->pids);
	proc_files_add_descendants(pids);
	return pids->len - MIN(options->pids->len, pids->len);
}
