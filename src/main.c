/* The table of commands. */
#include <locale.h>
#include <stdio.h>

#include "cli/cli.h"
#include "compat/compat.h"

static const struct command {
	const char *name;
	int (*run)(int argc, char **argv);
	const char *summary;
} commands[] = {
	{ "record", cli_record, "Sample where a program spends its time" },
	{ "heap", cli_heap, "Record where a program's memory goes" },
	{ "count", cli_count, "Count a program's instructions and calls exactly" },
	{ "stat", cli_stat, "Count hardware and kernel events, without sampling" },
	{ "top", cli_top, "Watch the hottest functions of the machine or a process, live" },
	{ "daemon", cli_daemon, "Record the machine continuously, into a folder" },
	{ "events", cli_events, "List the events, and which of them work here" },
	{ "doctor", cli_doctor, "Say what works here, and how to unlock the rest" },
	{ "report", cli_report, "Show where the cost is" },
	{ "view", cli_view, "Explore a profile in the browser" },
	{ "annotate", cli_annotate, "Show the cost of each source line or instruction" },
	{ "diff", cli_diff, "Show what changed between two profiles" },
	{ "compare", cli_compare, "Run two commands, and say whether the second costs more" },
	{ "info", cli_info, "Describe a profile" },
	{ "export", cli_export, "Write a profile in another tool's format" },
	{ "push", cli_push, "Send profiles to ClickHouse or Pyroscope, to query many machines" },
	{ "ctl", cli_ctl, "Steer a daemon or a count, or set a mark in a recording" },
	{ "compat", compat_main, "Stand in for an older tool, with its flags and layout" },
};

static void print_usage(FILE *out)
{
	fputs("Tally profiles unmodified Linux programs.\n\n"
	      "Usage: tally COMMAND [OPTION...]\n\n",
	      out);
	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
		fprintf(out, "  %-10s %s\n", commands[i].name, commands[i].summary);
	fputs("\nStart with:\n"
	      "  tally record -- PROGRAM [ARGUMENT...]\n"
	      "  tally report\n\n"
	      "tally COMMAND --help describes a command; tally --version gives the version.\n",
	      out);
}

static int run_command(int argc, char **argv)
{
	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
		if (!g_str_equal(argv[0], commands[i].name))
			continue;
		g_autofree char *name = g_strconcat("tally ", argv[0], NULL);
		g_set_prgname(name);
		return commands[i].run(argc, argv);
	}
	cli_say("there is no command %s; tally --help lists them", argv[0]);
	return CLI_ERROR;
}

int main(int argc, char **argv)
{
	/* Tally writes UTF-8 whatever the user's locale, and GLib's --help has to know. */
	setlocale(LC_CTYPE, "C.UTF-8");

	if (argc && compat_knows(argv[0]))
		return compat_run(argc, argv);
	if (argc < 2) {
		print_usage(stderr);
		return CLI_ERROR;
	}
	const char *first = argv[1];
	if (g_str_equal(first, "--version")) {
		puts("tally " TALLY_VERSION);
		return CLI_SUCCESS;
	}
	if (g_str_equal(first, "help") && argc > 2)
		return run_command(2, (char *[]){ argv[2], "--help", NULL });
	if (g_str_equal(first, "help") || g_str_equal(first, "--help") ||
	    g_str_equal(first, "-h")) {
		print_usage(stdout);
		return CLI_SUCCESS;
	}
	return run_command(argc - 1, argv + 1);
}
