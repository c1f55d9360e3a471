#include "text/suggestion.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

#define PROGRAM "tally "

static struct given_words given = { "", "", "", "", "" };
static bool is_given;
/* The viewer words its caveats on several threads. */
static GMutex lock;
static GSList *made;

void suggestion_set_given(struct given_words words)
{
	is_given = true;
	given = (struct given_words){ .metric = g_intern_string(words.metric),
				      .selection = g_intern_string(words.selection),
				      .store = g_intern_string(words.store),
				      .width = g_intern_string(words.width),
				      .files = g_intern_string(words.files) };
}

bool suggestion_is_possible(void)
{
	return is_given;
}

bool suggestion_repeats_words(void)
{
	return *given.metric || *given.selection || *given.width || *given.files;
}

const char *suggestion(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *command = g_strdup_vprintf(format, arguments);
	va_end(arguments);

	bool is_info = g_str_has_prefix(command, "info");
	bool has_metric = is_info || strstr(command, " -m ");
	g_autofree char *line = g_strconcat(PROGRAM, command, has_metric ? "" : given.metric,
					    is_info ? given.store : given.selection,
					    g_str_has_prefix(command, "view") ? "" : given.width,
					    given.files, NULL);
	const char *kept = g_intern_string(line);
	g_mutex_lock(&lock);
	if (!g_slist_find(made, kept))
		made = g_slist_prepend(made, (char *)kept);
	g_mutex_unlock(&lock);
	return kept;
}

const char *suggestion_for_the_rest(void)
{
	g_autofree char *text = g_strconcat(", which ", suggestion("info --all"), " lists", NULL);
	return is_given ? g_intern_string(text) : "";
}

size_t suggestion_length_at(const char *text)
{
	size_t longest = 0;
	g_mutex_lock(&lock);
	for (const GSList *link = made; link; link = link->next) {
		size_t length = strlen(link->data);
		if (strncmp(text, link->data, length) == 0)
			longest = MAX(longest, length);
	}
	g_mutex_unlock(&lock);
	return longest;
}
