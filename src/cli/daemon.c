/* tally daemon: records the machine continuously. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/cli.h"
#include "daemon/daemon.h"
#include "os/own_process.h"

static const char summary[] =
	"Records the whole machine, or a part of it, into a folder until it is told to end.\n"
	"tally ctl steers it, and the reports take the folder in place of a file.\n"
	"A config file has lines of KEY = VALUE, with the long options as keys; SIGHUP rereads it.";

static const char examples[] =
	"Examples:\n"
	"  tally daemon --background\n"
	"  tally report --since 10m " DAEMON_DEFAULT_FOLDER "\n"
	"  tally daemon -o web --cgroup system.slice/nginx.service --max-age 2d\n"
	"  tally daemon --to clickhouse+http://db --label version=1.5\n";

static void say(const char *line)
{
	cli_say("%s", line);
}

static bool gather_settings(const char *config, const struct settings *flags,
			    struct settings *settings, GError **error)
{
	if (config && !settings_read(settings, config, error))
		return false;
	settings_override(settings, flags);
	return true;
}

static void reload(struct daemon *daemon, const char *config, const struct settings *flags)
{
	SCOPED(settings) settings = { 0 };
	g_autoptr(GError) error = NULL;
	if (gather_settings(config, flags, &settings, &error) &&
	    daemon_configure(daemon, &settings, &error))
		daemon_say(daemon, "reread %s", config);
	else
		daemon_say(daemon, "nothing has changed: %s", error->message);
}

/* `ready` is -1, or takes a byte once the daemon no longer needs its parent's terminal. */
static int serve(const char *config, const struct settings *flags, bool is_stopped, int ready)
{
	SCOPED(settings) settings = { 0 };
	g_autoptr(GError) error = NULL;
	AUTO(daemon)
	daemon = gather_settings(config, flags, &settings, &error)
			 ? daemon_new(&settings, !is_stopped, say, &error)
			 : NULL;
	if (!daemon)
		return cli_fail(error);
	if (ready >= 0) {
		int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
		for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
			dup2(nothing, fd);
		close(nothing);
		if (write(ready, "", 1) != 1 || close(ready))
			return CLI_ERROR;
	}
	while (daemon_run(daemon)) {
		if (config)
			reload(daemon, config, flags);
	}
	return CLI_SUCCESS;
}

int cli_daemon_detach(const char *config, const struct settings *flags, bool is_stopped)
{
	int ends[2];
	own_process_reserve_descriptors();
	fflush(NULL);
	pid_t child = pipe2(ends, O_CLOEXEC) ? -1 : fork();
	if (child < 0) {
		cli_say("cannot start a daemon: %s", g_strerror(errno));
		return CLI_ERROR;
	}
	if (!child) {
		setsid();
		/* Whoever waits for the end of a pipe that we inherited would wait for ever. */
		int ready = STDERR_FILENO + 1;
		dup2(ends[1], ready);
		closefrom(ready + 1);
		_exit(serve(config, flags, is_stopped, ready));
	}
	close(ends[1]);
	bool has_started = read(ends[0], &(char){ 0 }, 1) == 1;
	close(ends[0]);
	return has_started ? CLI_SUCCESS : CLI_ERROR;
}

/* The options as they were typed, by key. */
struct typed_options {
	struct settings values;
	gboolean switches[KEY_COUNT];
};

static void typed_options_deinit(struct typed_options *typed)
{
	settings_deinit(&typed->values);
}

static void add_key_options(GOptionContext *parser, struct typed_options *typed)
{
	for (size_t key = 0; key < KEY_COUNT; key++) {
		const struct key_description *about = &settings_keys[key];
		g_autofree char *help = g_strconcat(about->help, about->usual ? " (" : NULL,
						    about->usual, ")", NULL);
		GOptionEntry entries[] = {
			{ about->name, about->letter, 0, G_OPTION_ARG_FILENAME_ARRAY,
			  &typed->values.values[key], g_intern_string(help), about->value_name },
			G_OPTION_ENTRY_NULL
		};
		if (about->is_switch)
			entries[0] = (GOptionEntry){ .long_name = about->name,
						     .arg = G_OPTION_ARG_NONE,
						     .arg_data = &typed->switches[key],
						     .description = about->help };
		g_option_context_add_main_entries(parser, entries, NULL);
	}
}

static bool check_flags(const struct typed_options *typed, char **operands, struct settings *flags,
			GError **error)
{
	for (size_t key = 0; key < KEY_COUNT; key++) {
		if (typed->switches[key] && !settings_put(flags, key, "yes", error))
			return false;
		for (char **value = typed->values.values[key]; value && *value; value++) {
			if (!settings_put(flags, key, *value, error))
				return false;
		}
	}
	if (*operands && (operands[1] || flags->values[KEY_OUTPUT]))
		return error_set(
			error, 0,
			"a daemon has one folder and runs no command; see tally daemon --help");
	return !*operands || settings_put(flags, KEY_OUTPUT, *operands, error);
}

int cli_daemon(int argc, char **argv)
{
	SCOPED(typed_options) typed = { 0 };
	SCOPED(settings) flags = { 0 };
	g_autofree char *config = NULL;
	gboolean in_background = false, is_stopped = false;
	const GOptionEntry entries[] = { { "config", 'c', 0, G_OPTION_ARG_FILENAME, &config,
					   "Read settings from FILE; options override it", "FILE" },
					 { "background", 'b', 0, G_OPTION_ARG_NONE, &in_background,
					   "Return once it has started, and leave it running",
					   NULL },
					 { "stopped", 0, 0, G_OPTION_ARG_NONE, &is_stopped,
					   "Record nothing until tally ctl start", NULL },
					 G_OPTION_ENTRY_NULL };
	g_autoptr(GOptionContext) parser = cli_options_new("[DIR]", summary, examples, entries);
	add_key_options(parser, &typed);
	g_autoptr(GError) error = NULL;
	if (!cli_options_parse(parser, &argc, &argv, &error) ||
	    !check_flags(&typed, argv, &flags, &error))
		return cli_fail(error);
	own_process_reserve_descriptors();
	return in_background ? cli_daemon_detach(config, &flags, is_stopped)
			     : serve(config, &flags, is_stopped, -1);
}
