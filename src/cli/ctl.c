/* tally ctl: talks to a daemon, or to a running recorder. */
#include <stdio.h>

#include "cli/cli.h"
#include "cli/options/selection.h"
#include "daemon/client.h"
#include "daemon/settings.h"
#include "os/control.h"
#include "text/json.h"
#include "text/terminal.h"
#include "text/text.h"
#include "text/units.h"

static const char summary[] =
	"Talks to the daemon of DIR (" DAEMON_DEFAULT_FOLDER "):\n\n"
	"  status           The open events, samples, losses and its own cost\n"
	"  start, stop      Switch recording on or off\n"
	"  flush            Return once all so far is on disk\n"
	"  reset            Delete all so far\n"
	"  save NAME        Move all so far to DIR/saved/NAME, where it stays\n"
	"  set KEY=VALUE... Change events, filters or limits; the keys are tally daemon's options\n"
	"  shutdown         End it\n\n"
	"Or to a running recorder. PID is that of tally, or of any process under it:\n\n"
	"  mark [NAME]      Take a snapshot, and return once it is in the file\n\n"
	"For tally count also:\n\n"
	"  status           Whether counting is on, and the instructions of each thread; also counters\n"
	"  backtrace        The same, with the calls that are under way\n"
	"  start, stop      Switch counting on or off\n"
	"  zero             Drop the counts since the last mark";

static const char examples[] = "Examples:\n"
			       "  tally ctl status\n"
			       "  tally ctl set frequency=499 image=/usr/bin/postgres\n"
			       "  tally ctl 1234 mark warm\n"
			       "  tally report -m live-bytes --since warm\n";

static const char *const daemon_verbs[] = { "status", "start", "stop",	   "flush", "reset",
					    "save",   "set",   "shutdown", NULL };

static int print_reply(const char *reply)
{
	g_auto(GStrv) lines = g_strsplit(reply, "\n", -1);
	for (char **line = lines; *line; line++)
		terminal_line(&(struct terminal){ .out = stdout }, INK_PLAIN, *line);
	return cli_finish_output(CLI_SUCCESS);
}

static double number_in(const json_t *status, const char *key)
{
	return json_number_value(json_object_get(status, key));
}

static struct number_text amount_in(const json_t *status, const char *key, const char *unit)
{
	return units_value((int64_t)(number_in(status, key) * (g_str_equal(unit, "ns") ? 1e9 : 1)),
			   unit);
}

static void append_settings(GString *text, json_t *settings)
{
	const char *key;
	json_t *value;
	json_object_foreach(settings, key, value)
	{
		for (size_t i = 0;
		     !g_str_equal(key, "output") && i < MAX(json_array_size(value), 1); i++) {
			g_autofree char *quoted = terminal_quote(
				json_string_value(json_array_get(value, i) ?: value) ?: "");
			g_string_append_printf(text, " %s=%s", key, quoted);
		}
	}
}

static void append_push(GString *text, const json_t *push)
{
	g_string_append_printf(
		text, "push      %.0f pushed, %.0f waiting, %.0f refused%s%s\n",
		number_in(push, "pushed"), number_in(push, "waiting"), number_in(push, "refused"),
		*json_get_text(push, "trouble") ? "; " : "", json_get_text(push, "trouble"));
	double dropped = number_in(push, "dropped");
	if (dropped)
		g_string_append_printf(
			text,
			"dropped   %.0f file%s deleted and never pushed; raise max-age or max-size to outlast an outage\n",
			dropped, dropped == 1 ? " was" : "s were");
}

static char *describe_status(const json_t *status)
{
	GString *text = g_string_new(NULL);
	g_string_append_printf(text, "state     %s\n", json_get_text(status, "summary"));
	if (*json_get_text(status, "trouble"))
		g_string_append_printf(text, "trouble   %s\n", json_get_text(status, "trouble"));
	g_string_append_printf(text, "daemon    process %.0f, running for %s\n",
			       number_in(status, "pid"),
			       amount_in(status, "running_seconds", "ns").text);
	g_string_append_printf(text, "samples   %s in %s, %.1f a second; %s lost\n",
			       amount_in(status, "samples", "count").text,
			       amount_in(status, "recording_seconds", "ns").text,
			       number_in(status, "samples_per_second"),
			       amount_in(status, "lost", "count").text);
	g_string_append_printf(text, "own cost  %.2f%% of the machine's CPU time, %s of memory\n",
			       100 * number_in(status, "cpu_share"),
			       amount_in(status, "memory_bytes", "bytes").text);
	g_string_append_printf(
		text, "files     %s with %s, in %s\n", amount_in(status, "files", "count").text,
		amount_in(status, "file_bytes", "bytes").text, json_get_text(status, "folder"));
	if (json_object_get(status, "push"))
		append_push(text, json_object_get(status, "push"));
	g_string_append(text, "settings ");
	append_settings(text, json_object_get(status, "settings"));
	return g_string_free(text, false);
}

static char *ask_status(const char *folder, char **words, const char *format, GError **error)
{
	static const char *const formats[] = { "text", "json", NULL };
	if (*words && g_str_has_prefix(*words, "--format="))
		format = *words++ + strlen("--format=");
	else if (*words && g_str_equal(*words, "--format") && words[1])
		format = (words += 2)[-1];
	int as_json = cli_parse_choice("--format", format, formats, error);
	if (as_json < 0 ||
	    (*words && !error_set(error, 0, "status takes only --format, not %s", *words)))
		return NULL;
	if (as_json)
		return client_ask(folder, "status", "", error);
	g_autoptr(json_t) status = client_ask_status(folder, error);
	return status ? describe_status(status) : NULL;
}

static char *prepare_argument(const char *folder, const char *verb, char **words, GError **error)
{
	SCOPED(settings) changes = { 0 };
	if (g_str_equal(verb, "set"))
		return settings_put_words(&changes, words, error) ? settings_quote(&changes) : NULL;
	bool takes_name = g_str_equal(verb, "save");
	if (g_strv_length(words) != takes_name)
		error_set(error, 0, "%s takes %s", verb, takes_name ? "one name" : "no argument");
	else if (!takes_name || client_check_name(*words, error))
		return takes_name ? g_build_filename(folder, "saved", *words, NULL) : g_strdup("");
	return NULL;
}

static char *ask_daemon(const char *path, char **words, const char *format, GError **error)
{
	g_autofree char *folder = g_canonicalize_filename(path, NULL);
	if (cli_parse_choice("the request", *words, daemon_verbs, error) < 0)
		return NULL;
	if (g_str_equal(*words, "status"))
		return ask_status(folder, words + 1, format, error);
	g_autofree char *argument = prepare_argument(folder, *words, words + 1, error);
	return argument ? client_ask(folder, *words, argument, error) : NULL;
}

int cli_ctl(int argc, char **argv)
{
	g_autofree char *format = NULL;
	const GOptionEntry entries[] = { { "format", 0, 0, G_OPTION_ARG_FILENAME, &format,
					   "For a daemon's status: text (the default) or json",
					   "FORMAT" },
					 G_OPTION_ENTRY_NULL };
	g_autoptr(GOptionContext) parser =
		cli_options_new("[DIR | PID] REQUEST [ARGUMENT...]", summary, examples, entries);
	g_option_context_set_strict_posix(parser, true);
	g_autoptr(GError) error = NULL;
	if (!cli_options_parse(parser, &argc, &argv, &error))
		return cli_fail(error);
	guint64 pid = 0;
	bool names_no_target = argc && g_strv_contains(daemon_verbs, argv[0]);
	if (argc)
		g_ascii_string_to_unsigned(argv[0], 10, 1, INT_MAX, &pid, NULL);
	if ((argc < 2 && !names_no_target) || (pid && argc > 3)) {
		cli_say("expected a process and a request, as in tally ctl PID mark [NAME]; or a daemon's folder, as in tally ctl DIR status");
		return CLI_ERROR;
	}
	g_autofree char *reply =
		pid ? control_ask(CONTROL_USUAL_KIND, (pid_t)pid, argv[1], argv[2] ?: "", &error)
		    : ask_daemon(names_no_target ? DAEMON_DEFAULT_FOLDER : argv[0],
				 argv + !names_no_target, format, &error);
	return reply ? print_reply(reply) : cli_fail(error);
}
