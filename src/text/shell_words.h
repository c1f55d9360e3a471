/*
 * Splits a line into words as a shell would, and remembers where each one stood. It takes any text:
 * a stored command may be cut inside a quotation, and a process's title obeys no grammar.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct shell_word {
	char *text; /* without its quotes */
	size_t start;
	size_t end;
	bool starts_command; /* it is the first, or follows an operator such as ; or && */
};

/* Gives struct shell_word, which the array frees. */
GArray *shell_words_split(const char *line);

static inline struct shell_word *shell_words_at(const GArray *words, size_t index)
{
	return &g_array_index(words, struct shell_word, index);
}

/* The word, in quotes unless all its characters are harmless or among `also_plain`. */
char *shell_words_quote(const char *word, const char *also_plain);
