#include "cli/compare/command.h"

#include <string.h>

#include "os/error.h"
#include "profile/secrets.h"

#define SHELL_CHARACTERS "|&;<>()$`*?[{~#!\n"
#define EXPANSION_CHARACTERS "$`" /* those that act within double quotes too */
/* Ends the shell at the status of SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGKILL, SIGSEGV or
 * SIGSYS. */
#define STOP_AT_CRASH "set -E; trap 'case $? in 13[2-79]|159) exit;; esac' ERR; "

/* What only a shell can run, though it may stand in a command with no special character. */
static const char *const shell_words[] = {
	".",	":",	"builtin", "cd",    "command", "declare", "eval",
	"exec", "exit", "export",  "read",  "set",     "source",  "time",
	"trap", "type", "ulimit",  "umask", "unset",   "wait",	  NULL,
};

/* Whether `text` has one of `bare` outside quotes, or one of `quoted` within double quotes. */
static bool has_active(const char *text, const char *bare, const char *quoted)
{
	char quote = 0;
	for (const char *at = text; *at; at++) {
		if (*at == '\\' && quote != '\'' && at[1])
			at++;
		else if (*at == quote)
			quote = 0;
		else if (!quote && strchr("'\"", *at))
			quote = *at;
		else if (quote != '\'' && strchr(quote ? quoted : bare, *at))
			return true;
	}
	return false;
}

static bool is_assignment(const char *word)
{
	return g_regex_match_simple("^[A-Za-z_][A-Za-z0-9_]*=", word, G_REGEX_RAW, 0);
}

/* Leaves the command without words if it needs a shell. */
static bool parse_plain(struct compare_command *command, GError **error)
{
	if (has_active(command->text, SHELL_CHARACTERS, EXPANSION_CHARACTERS))
		return true;
	g_autoptr(GError) cause = NULL;
	g_auto(GStrv) words = NULL;
	if (!g_shell_parse_argv(command->text, NULL, &words, &cause) &&
	    cause->code == G_SHELL_ERROR_BAD_QUOTING)
		return error_set(
			error, 0,
			"cannot read the %s command, %s: it ends inside quotes or after a backslash",
			command->role, command->shown);
	size_t first = 0;
	while (words && words[first] && is_assignment(words[first]))
		first++;
	if (!words || !words[first])
		return error_set(error, 0, "the %s command, '%s', names no program to run",
				 command->role, command->shown);
	if (g_strv_contains(shell_words, words[first]))
		return true;
	command->words = g_strdupv(words + first);
	command->variables = g_new0(char *, first + 1);
	for (size_t i = 0; i < first; i++)
		command->variables[i] = g_strdup(words[i]);
	return true;
}

static void forget_words(struct compare_command *command)
{
	g_clear_pointer(&command->variables, g_strfreev);
	g_clear_pointer(&command->words, g_strfreev);
}

/*
 * A shell's status is that of its last program, so one that crashes at the head of a pipe or of a
 * list would pass as an improvement.
 */
static void give_to_shell(struct compare_command *command, const char *shell, bool has_list)
{
	forget_words(command);
	char *text = (char *)command->text;
	g_autofree char *bash = shell ? NULL : g_find_program_in_path("bash");
	if (!bash) {
		command->words =
			g_strdupv((char *[]){ (char *)shell ?: "/bin/sh", "-c", text, NULL });
		return;
	}
	g_autofree char *script = g_strconcat(has_list ? STOP_AT_CRASH : "", text, NULL);
	command->words = g_strdupv((char *[]){ "bash", "-o", "pipefail", "-c", script, NULL });
	/* After &&, the broken pipe would have kept the rest from running. */
	command->may_break_pipe = has_active(text, "|", "") && !strstr(text, "&&");
}

bool compare_commands_parse(char *const texts[SIDE_COUNT], const char *shell,
			    struct compare_command commands[SIDE_COUNT], GError **error)
{
	bool needs_shell = shell;
	bool has_list = false;
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		commands[side].role = side_name(side);
		commands[side].text = texts[side];
		commands[side].shown = secrets_mask(texts[side]);
		if (!parse_plain(&commands[side], error))
			return false;
		needs_shell |= !commands[side].words;
		has_list |= has_active(texts[side], ";\n", "");
	}
	for (enum side side = 0; needs_shell && side < SIDE_COUNT; side++)
		give_to_shell(&commands[side], shell, has_list);
	return true;
}

void compare_command_deinit(struct compare_command *command)
{
	forget_words(command);
	g_clear_pointer(&command->shown, g_free);
}
