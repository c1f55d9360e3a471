/*
 * Commands for the user to run next. They repeat the files and options that this command was
 * given, which are set once for the process, so that a message from any layer can suggest one.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Each is words for a shell, with a space before each word. */
struct given_words {
	const char *metric;
	const char *selection; /* the filters and the regrouping */
	const char *store;     /* those of them that choose a part of a store */
	const char *width;
	const char *files;
};

void suggestion_set_given(struct given_words words);

/* False where a command could not name the profile, as in compare, or must not, as in an export. */
bool suggestion_is_possible(void);

/* Whether any words were given. */
bool suggestion_repeats_words(void);

/*
 * "tally COMMAND" with those of the given words that it takes, and with the given metric unless it
 * has its own. The text lasts as long as the process.
 */
const char *suggestion(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* For a list that is cut short: ", which tally info --all lists", or empty if that is not possible.
 */
const char *suggestion_for_the_rest(void);

/* The length of the longest suggestion so far that `text` starts with, or 0. */
size_t suggestion_length_at(const char *text);
