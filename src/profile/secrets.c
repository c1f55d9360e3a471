/*
 * A line is split into words, and each word is judged three ways: by the word before it, as after
 * --password; by the programs named before it, as with mysql's -p; and by what it shows itself,
 * which is the work of secret_text.c. A word with blanks may be a script, or the title that a
 * process gave itself, so it is also read as a line. Only a word that changed is quoted anew.
 */
#include "profile/secrets.h"

#include <string.h>

#include "profile/secret_names.h"
#include "profile/secret_text.h"
#include "text/shell_words.h"

/* Of scripts within scripts. Deeper ones are masked whole. */
#define MAX_DEPTH 6

/* An option that holds a password only for some programs. */
static const struct program_option {
	const char *programs; /* globs, with blanks between */
	const char *option;
	const char *switches; /* letters that may share its dash, as in curl -su */
	char after;	      /* the password follows this, after a user's name; or 0 */
	bool is_attached;     /* alone, the option makes the program ask */
	bool is_single;	      /* a later one belongs to the command that it runs */
} program_options[] = {
	{ .programs = "mysql* mariadb* 7z 7za 7zr rar unrar", .option = "-p", .is_attached = true },
	{ .programs = "curl", .option = "-u", .switches = "fgiIkLnNOqsSv#", .after = ':' },
	{ .programs = "curl", .option = "-U", .after = ':' },
	{ .programs = "curl", .option = "--user", .after = ':' },
	{ .programs = "curl", .option = "--proxy-user", .after = ':' },
	{ .programs = "http https xh", .option = "-a", .after = ':' },
	{ .programs = "ab", .option = "-A", .after = ':' },
	{ .programs = "smbclient rpcclient", .option = "-U", .after = '%' },
	{ .programs = "sshpass", .option = "-p", .is_single = true },
	{ .programs = "login mongo mongosh mongodump mongorestore mongoimport mongoexport cqlsh",
	  .option = "-p" },
	{ .programs = "redis-cli redis-benchmark valkey-cli", .option = "-a" },
	{ .programs = "ldap*", .option = "-w" },
	{ .programs = "zip unzip sqlcmd ipmitool mosquitto_*", .option = "-P" },
	{ .programs = "openssl", .option = "-k" },
};

/* What the earlier words of a command have shown. */
struct context {
	bool has_program[G_N_ELEMENTS(program_options)];
	bool has_shell;
	const char *previous;
	const char *before_previous;
};

static bool is_among(const char *globs, const char *program)
{
	size_t length = strlen(program);
	for (const char *at = globs; *at; at += strspn(at, " ")) {
		size_t stem = strcspn(at, " *");
		if ((at[stem] == '*' || stem == length) && !strncmp(at, program, stem))
			return true;
		at += strcspn(at, " ");
	}
	return false;
}

/* Any word may be the program, after sudo, env, docker exec and their like. */
static void remember(struct context *context, const char *word)
{
	const char *slash = strrchr(word, '/');
	const char *program = slash ? slash + 1 : word;
	for (size_t i = 0; i < G_N_ELEMENTS(program_options); i++)
		context->has_program[i] |= is_among(program_options[i].programs, program);
	context->has_shell |= is_among("sh bash dash ash ksh zsh fish su runuser flock", program);
	context->before_previous = context->previous;
	context->previous = word;
}

/* What follows the option in `word`, or NULL if that is another one. */
static const char *skip_option(const struct program_option *option, const char *word)
{
	if (*word != '-')
		return NULL;
	word += 1 + strspn(word + 1, option->switches ?: "");
	if (!g_str_has_prefix(word, option->option + 1))
		return NULL;
	word += strlen(option->option + 1);
	if (option->option[1] != '-' || !*word)
		return word;
	return *word == '=' ? word + 1 : NULL;
}

static const char *find_program_password(struct context *context, const char *word)
{
	for (size_t i = 0; i < G_N_ELEMENTS(program_options); i++) {
		const struct program_option *option = &program_options[i];
		if (!context->has_program[i])
			continue;
		const char *rest = skip_option(option, context->previous);
		const char *value =
			rest && !*rest && !option->is_attached ? word : skip_option(option, word);
		if (!value || !*value)
			continue;
		context->has_program[i] = !option->is_single;
		if (!option->after)
			return value;
		/* With nothing after the colon, the name is itself a key. */
		const char *separator = strchr(value, option->after);
		if (separator)
			return separator[1] ? separator + 1 : value;
	}
	return NULL;
}

static bool is_header_name(const char *word)
{
	size_t length = strlen(word);
	return length >= strlen("authorization:") &&
	       !g_ascii_strcasecmp(word + length - strlen("authorization:"), "authorization:");
}

static bool is_announced(const struct context *context, const char *word)
{
	const char *previous = context->previous;
	const char *earlier = context->before_previous;
	/* A header that has lost its quotes, as in a process's title. */
	if (is_header_name(previous))
		return !secret_text_scheme_length(word);
	if (is_header_name(earlier) && secret_text_scheme_length(previous) == strlen(previous))
		return true;
	if (!g_ascii_strcasecmp(earlier, "identified") && !g_ascii_strcasecmp(previous, "by"))
		return true;
	/* For psql and others --password is a switch, and the next option follows. */
	bool is_option = *word == '-' && (word[1] == '-' || strlen(word) <= 2);
	bool takes_value = *previous == '-' || is_among("set with WITH ENCRYPTED", earlier);
	return takes_value && !is_option && !strpbrk(previous, "= ") &&
	       secret_name_matches(previous, strlen(previous), word);
}

static bool is_script(const struct context *context)
{
	const char *option = context->previous;
	return context->has_shell && option[0] == '-' && option[1] != '-' &&
	       g_str_has_suffix(option, "c");
}

static char *mask_line(const char *line, unsigned depth);

static char *mask_word(struct context *context, const char *word, unsigned depth)
{
	const char *password = find_program_password(context, word);
	if (*word && is_announced(context, word))
		password = word;
	if (password)
		return g_strdup_printf("%.*s" SECRETS_MASK, (int)(password - word), word);
	GString *masked = g_string_new(word);
	secret_text_mask_urls(masked);
	bool has_blanks = strpbrk(word, " \t\n");
	if (has_blanks) {
		g_autofree char *line = mask_line(masked->str, depth + 1);
		g_string_assign(masked, line);
	}
	/* Elsewhere `X_TOKEN=a b` is one value; in a script it is a value and a command. */
	if (!has_blanks || !is_script(context))
		secret_text_mask_values(masked);
	return g_string_free(masked, false);
}

static char *mask_line(const char *line, unsigned depth)
{
	if (depth > MAX_DEPTH)
		return g_strdup(SECRETS_MASK);
	g_autoptr(GArray) words = shell_words_split(line);
	GString *masked = g_string_new(NULL);
	size_t copied = 0;
	struct context context = { 0 };
	for (size_t i = 0; i < words->len; i++) {
		const struct shell_word *word = shell_words_at(words, i);
		if (word->starts_command)
			context = (struct context){ .previous = "", .before_previous = "" };
		g_autofree char *text = mask_word(&context, word->text, depth);
		remember(&context, word->text);
		if (g_str_equal(text, word->text))
			continue;
		g_autofree char *quoted = shell_words_quote(text, "*");
		g_string_append_len(masked, line + copied, (gssize)(word->start - copied));
		g_string_append(masked, quoted);
		copied = word->end;
	}
	return g_string_free(g_string_append(masked, line + copied), false);
}

char *secrets_mask(const char *command)
{
	/* Other tools store commands without quotes, so an operator may be part of a URL. */
	g_autoptr(GString) line = g_string_new(command);
	secret_text_mask_urls(line);
	return mask_line(line->str, 0);
}
