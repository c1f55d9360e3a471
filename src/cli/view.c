/* tally view: serves profiles to the browser. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/options/selection.h"
#include "cli/options/sources.h"
#include "daemon/settings.h"
#include "viewer/routes.h"
#include "viewer/session.h"

struct view_options {
	char *port_text;
	gboolean stays_closed;
	gboolean is_difference;
	gboolean has_control;
	char **labels[SIDE_COUNT];
	struct source_search search;
	struct selection selection;
	guint64 port;
};

static volatile sig_atomic_t is_interrupted;

static void view_options_deinit(struct view_options *options)
{
	g_free(options->port_text);
	g_strfreev(options->labels[SIDE_OLD]);
	g_strfreev(options->labels[SIDE_NEW]);
	source_search_deinit(&options->search);
	selection_deinit(&options->selection);
}

static GOptionContext *describe_options(struct view_options *options)
{
	const GOptionArg flag = G_OPTION_ARG_NONE;
	const GOptionEntry entries[] = {
		{ "diff", 0, 0, flag, &options->is_difference,
		  "Start with the difference between two files, OLD and NEW", NULL },
		{ "old-label", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->labels[SIDE_OLD],
		  "As --label, for OLD alone; one URL may then stand for both", "KEY=GLOB" },
		{ "new-label", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->labels[SIDE_NEW],
		  "The same for NEW", "KEY=GLOB" },
		{ "control", 0, 0, flag, &options->has_control,
		  "Add a panel that starts and steers the daemon of a folder", NULL },
		{ "port", 0, 0, G_OPTION_ARG_FILENAME, &options->port_text,
		  "Listen on this port of 127.0.0.1, not on any free one", "PORT" },
		{ "no-open", 0, 0, flag, &options->stays_closed,
		  "Only print the address, and start no browser", NULL },
		{ 0 },
	};
	return cli_options_new(
		"[FILE...]",
		"Shows a profile in the browser, until it is interrupted. FILE is " CLI_DEFAULT_FILE
		" unless\ngiven, and several are merged. The page follows a recording or a daemon's folder live.",
		"Examples:\n"
		"  tally view\n"
		"  tally view --diff profile.tally.old profile.tally\n"
		"  tally view --since 1h " DAEMON_DEFAULT_FOLDER "\n"
		"  tally view --port 7000 --no-open    then: ssh -L 7000:127.0.0.1:7000 HOST\n",
		entries);
}

static bool understand_options(struct view_options *options, char **files, GError **error)
{
	size_t count = g_strv_length(files);
	if (options->port_text && !g_ascii_string_to_unsigned(options->port_text, 10, 0, UINT16_MAX,
							      &options->port, NULL))
		return error_set(error, 0, "cannot use --port %s: expected a number up to %d",
				 options->port_text, UINT16_MAX);
	options->is_difference |= options->labels[SIDE_OLD] || options->labels[SIDE_NEW];
	if (options->is_difference && count != 2)
		return error_set(error, 0, "--diff needs two profiles, OLD and NEW");
	if (options->has_control &&
	    (count > 1 || (count && g_file_test(*files, G_FILE_TEST_EXISTS) &&
			   !g_file_test(*files, G_FILE_TEST_IS_DIR))))
		return error_set(error, 0, "--control needs one folder, for a daemon's files");
	return source_search_check(&options->search, error);
}

/* A daemon's folder may be empty for now, or with --control not even exist. */
static bool check_session(struct viewer_session *session, GError **error)
{
	const struct viewer_setup *setup = &session->setup;
	int code = session->trouble ? session->trouble->code : 0;
	if (code == ENODATA || (code == ENOENT && setup->has_control))
		return true;
	struct profile *profile =
		viewer_session_profile(session, viewer_session_first_side(session), error);
	AUTO(query)
	query = profile ? query_new(profile, setup->metric, setup->filter, error) : NULL;
	if (query)
		cli_say_all("warning: ", profile->warnings);
	return query;
}

/* Ctrl-C is meant for the viewer alone. */
static void leave_terminal(void *unused)
{
	setsid();
}

/* Under sudo the browser would run as root. */
static void open_browser(struct http_server *server)
{
	const char *browser = g_getenv("BROWSER");
	bool has_desktop = g_getenv("DISPLAY") || g_getenv("WAYLAND_DISPLAY");
	if (!browser || !*browser)
		browser = has_desktop ? "xdg-open" : NULL;
	if (!browser || *(g_getenv("SUDO_UID") ?: ""))
		return;
	g_autofree char *url = http_server_ticket_url(server);
	g_autoptr(GString) command = g_string_new(browser);
	if (!g_string_replace(command, "%s", url, 0))
		g_string_append_printf(command, " %s", url);
	g_auto(GStrv) words = NULL;
	g_autoptr(GError) error = NULL;
	const GSpawnFlags flags =
		G_SPAWN_SEARCH_PATH | G_SPAWN_STDOUT_TO_DEV_NULL | G_SPAWN_STDERR_TO_DEV_NULL;
	if (!g_shell_parse_argv(command->str, NULL, &words, &error) ||
	    !g_spawn_async(NULL, words, NULL, flags, leave_terminal, NULL, NULL, &error))
		cli_say("cannot start a browser, so open the address yourself: %s", error->message);
}

static void interrupt(int number)
{
	is_interrupted = true;
}

static int serve(struct viewer_session *session, const struct view_options *options)
{
	g_autoptr(GError) error = NULL;
	SCOPED(routes) routes;
	routes_init(&routes, session);
	AUTO(http_server) server = http_server_new(options->port, routes_handle, &routes, &error);
	if (!server)
		return cli_fail(error);
	/* A second signal ends a long answer too. */
	const struct sigaction action = { .sa_handler = interrupt, .sa_flags = SA_RESETHAND };
	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	g_autofree char *url = http_server_url(server);
	cli_say("the viewer is at this address until you press Ctrl-C:");
	puts(url);
	if (cli_finish_output(CLI_SUCCESS) != CLI_SUCCESS)
		return CLI_ERROR;
	if (!options->stays_closed)
		open_browser(server);
	while (!is_interrupted)
		http_server_run(server);
	return CLI_SUCCESS;
}

/* Without those that the page can change. */
static char *describe_fixed_options(struct selection selection)
{
	selection.metric = NULL;
	selection.filter.shows_own = false;
	return selection_repeat(&selection);
}

int cli_view(int argc, char **argv)
{
	SCOPED(view_options) options = { 0 };
	struct selection *selection = &options.selection;
	g_autoptr(GOptionContext) parser = describe_options(&options);
	source_options_add(&options.search, parser);
	selection_add_options(selection, parser);
	g_autoptr(GError) error = NULL;
	if (!cli_options_parse(parser, &argc, &argv, &error))
		return cli_fail(error);
	char *twice[] = { argv[0], argv[0], NULL };
	if (argc == 1 && (options.labels[SIDE_OLD] || options.labels[SIDE_NEW]))
		argv = twice;
	if (!understand_options(&options, argv, &error))
		return cli_fail(error);

	g_autofree char *folder = g_canonicalize_filename(argv[0] ?: DAEMON_DEFAULT_FOLDER, NULL);
	char *only[] = { options.has_control ? folder : CLI_DEFAULT_FILE, NULL };
	g_autofree char *filters = describe_fixed_options(*selection);
	const struct viewer_setup setup = {
		.paths = argc && !options.has_control ? argv : only,
		.selection = selection,
		.labels = { [SIDE_OLD] = options.labels[SIDE_OLD],
			    [SIDE_NEW] = options.labels[SIDE_NEW] },
		.metric = selection->metric,
		.filter = &selection->filter,
		.filter_text = filters,
		.search = &options.search,
		.debug = &selection->debug,
		.written_ns = source_options_written_ns(argv),
		.starts_with_difference = options.is_difference,
		.has_control = options.has_control,
	};
	AUTO(viewer_session) session = viewer_session_new(&setup, NULL);
	return check_session(session, &error) ? serve(session, &options) : cli_fail(error);
}
