#include "cli/options/downloads.h"

#include "cli/cli.h"
#include "text/status_line.h"

#define WAITING "waiting for debug files from %s (DEBUGINFOD_URLS)"

static void show_waiting(struct status_line *line, const struct debug_servers_progress *progress)
{
	static bool was_said;
	if (!status_line_is_possible()) {
		if (!was_said)
			cli_say(WAITING, progress->servers);
		was_said = true;
		return;
	}
	g_autofree char *received = g_format_size_full(progress->received, G_FORMAT_SIZE_IEC_UNITS);
	g_autofree char *size = g_format_size_full(progress->size, G_FORMAT_SIZE_IEC_UNITS);
	g_autoptr(GString) text = g_string_new(NULL);
	g_string_printf(text, "tally: " WAITING, progress->servers);
	if (progress->received)
		g_string_append_printf(text, " · %s", received);
	if (progress->size)
		g_string_append_printf(text, " of %s", size);
	status_line_show(line, text->str);
}

void downloads_show(const struct debug_servers_progress *progress)
{
	static struct status_line line;
	if (progress->event == DEBUG_SERVERS_WAITING) {
		show_waiting(&line, progress);
		return;
	}
	status_line_hide(&line);
	if (progress->event == DEBUG_SERVERS_GIVEN_UP)
		cli_say("the debuginfod server %s was silent for %d s, so names may be missing; it is left out for %d minutes, unless you raise DEBUGINFOD_TIMEOUT",
			progress->servers, progress->timeout, DEBUG_SERVERS_REST_MINUTES);
	else if (progress->event == DEBUG_SERVERS_LEFT_OUT)
		cli_say("the debuginfod server %s did not answer lately and is left out, so names may be missing; raise DEBUGINFOD_TIMEOUT from %d to try again",
			progress->servers, progress->timeout);
}
