#include "text/shell_words.h"

#include <string.h>

#define BLANKS " \t\r\v\f"
#define OPERATORS ";&|()`\n"

static const char *read_word(const char *at, GString *text)
{
	for (char quote = 0; *at && (quote || !strchr(BLANKS OPERATORS, *at)); at++) {
		if (*at == '\\' && at[1] && (!quote || (quote == '"' && strchr("\"\\$`", at[1]))))
			g_string_append_c(text, *++at);
		else if (*at == quote)
			quote = 0;
		else if (!quote && (*at == '"' || *at == '\''))
			quote = *at;
		else
			g_string_append_c(text, *at);
	}
	return at;
}

static void clear_word(void *word)
{
	g_free(((struct shell_word *)word)->text);
}

GArray *shell_words_split(const char *line)
{
	GArray *words = g_array_new(false, false, sizeof(struct shell_word));
	g_array_set_clear_func(words, clear_word);
	bool starts_command = true;
	for (const char *at = line; *at;) {
		if (at[0] == '\\' && at[1] == '\n') {
			at += 2;
		} else if (strchr(BLANKS OPERATORS, *at)) {
			starts_command |= strchr(OPERATORS, *at++) != NULL;
		} else {
			GString *text = g_string_new(NULL);
			struct shell_word word = { .start = at - line,
						   .starts_command = starts_command };
			at = read_word(at, text);
			word.end = at - line;
			word.text = g_string_free(text, false);
			g_array_append_val(words, word);
			starts_command = false;
		}
	}
	return words;
}

char *shell_words_quote(const char *word, const char *also_plain)
{
	const char *at = word;
	while (*at &&
	       (g_ascii_isalnum(*at) || strchr("+,-./:=@_%", *at) || strchr(also_plain, *at)))
		at++;
	return *word && !*at ? g_strdup(word) : g_shell_quote(word);
}
