#include <stdio.h>

#include "cli/cli.h"
#include "cli/selection.h"
#include "profile/text.h"
#include "target/control.h"

static const char summary[] =
	"Talks to a running recorder. PID is that of tally, or of any process under it.\n\n"
	"  mark [NAME]   Take a snapshot, and return once it is in the file\n\n"
	"For tally count also:\n\n"
	"  status        Whether counting is on, and the instructions of each thread; also counters\n"
	"  backtrace     The same, with the calls that are under way\n"
	"  start, stop   Switch counting on or off\n"
	"  zero          Drop the counts since the last mark";

static const char examples[] = "Examples:\n"
			       "  tally ctl 1234 mark warm\n"
			       "  tally ctl 1234 mark busy\n"
			       "  tally report -m live-bytes --since warm --until busy\n";

int cli_ctl(int argc, char **argv)
{
	const GOptionEntry entries[] = { G_OPTION_ENTRY_NULL };
	g_autoptr(GOptionContext) parser =
		cli_options_new("PID REQUEST [NAME]", summary, examples, entries);
	g_autoptr(GError) error = NULL;
	if (!cli_options_parse(parser, &argc, &argv, &error))
		return cli_fail(error);
	guint64 pid;
	if (argc < 2 || argc > 3 ||
	    !g_ascii_string_to_unsigned(argv[0], 10, 1, INT_MAX, &pid, NULL)) {
		cli_say("expected a process and a request, as in tally ctl PID mark [NAME]");
		return CLI_ERROR;
	}
	g_autofree char *reply =
		control_ask(CONTROL_USUAL_KIND, (pid_t)pid, argv[1], argv[2] ?: "", &error);
	if (!reply)
		return cli_fail(error);
	g_auto(GStrv) lines = g_strsplit(reply, "\n", -1);
	for (char **line = lines; *line; line++) {
		g_autofree char *printable = text_printable(*line);
		puts(printable);
	}
	return cli_finish_output(CLI_SUCCESS);
}
