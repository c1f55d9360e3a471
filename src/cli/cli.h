/* What all commands share: their entry points, exit statuses, option parsing and messages. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define CLI_DEFAULT_FILE "profile.tally"
#define CLI_SEE_DOCTOR "; tally doctor shows what works here"

enum cli_status {
	CLI_SUCCESS = 0,
	CLI_FAILED_VERDICT = 1,
	CLI_ERROR = 2,
	CLI_INCONCLUSIVE = 3,
	/* Recorders pass on the status of their command, so their own stand apart, as with env(1).
	 */
	CLI_RECORDER_ERROR = 125,
	CLI_CANNOT_RUN = 126,
	CLI_NOT_FOUND = 127,
};

/* Each takes the arguments from the command's name on, and returns the exit status. */
int cli_record(int argc, char **argv);
int cli_heap(int argc, char **argv);
int cli_count(int argc, char **argv);
int cli_stat(int argc, char **argv);
int cli_events(int argc, char **argv);
int cli_doctor(int argc, char **argv);
int cli_daemon(int argc, char **argv);
int cli_top(int argc, char **argv);
int cli_ctl(int argc, char **argv);
int cli_report(int argc, char **argv);
int cli_view(int argc, char **argv);
int cli_annotate(int argc, char **argv);
int cli_diff(int argc, char **argv);
int cli_compare(int argc, char **argv);
int cli_info(int argc, char **argv);
int cli_export(int argc, char **argv);
int cli_push(int argc, char **argv);

/* Starts a daemon in the background. `config` may be NULL. Returns once it runs, or has said why
 * not. */
struct settings;
int cli_daemon_detach(const char *config, const struct settings *flags, bool is_stopped);

/* Prints "tally: MESSAGE" as one line on stderr, with control characters made visible. */
void cli_say(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* A file's name as a word for a shell that no command takes for an option. */
char *cli_quote_file(const char *path);

/* Says what went wrong and returns CLI_ERROR. A missing privilege gets CLI_SEE_DOCTOR. */
int cli_fail(const GError *error);

/*
 * An option parser whose --help shows `usage`, `summary`, the options and `examples`. Text options
 * should be G_OPTION_ARG_FILENAME, which passes bytes through whatever the locale.
 */
GOptionContext *cli_options_new(const char *usage, const char *summary, const char *examples,
				const GOptionEntry *entries);

/* Parses the options and leaves only the operands in `*argv`, followed by NULL. */
bool cli_options_parse(GOptionContext *options, int *argc, char ***argv, GError **error);

/* Parses "10s", "250ms", "1.5m" or "2h"; a bare number is seconds. `option` is for the message. */
bool cli_parse_duration(const char *option, const char *text, int64_t *microseconds,
			GError **error);
