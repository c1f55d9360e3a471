#include "events/catalog.h"

#include <string.h>

#include "events/generic.h"
#include "events/model_events.h"
#include "events/pmu.h"
#include "events/tracepoints.h"
#include "os/cleanup.h"

#define MAX_SUGGESTIONS 3
#define MAX_COMPARED_LENGTH 100

struct suggestion {
	const char *name;
	size_t distance;
};

static void clear_entry(void *entry)
{
	g_clear_pointer(&((struct catalog_entry *)entry)->unit_masks, g_array_unref);
}

void catalog_init(struct catalog *catalog)
{
	*catalog = (struct catalog){ g_array_new(false, false, sizeof(struct catalog_entry)),
				     g_string_chunk_new(4096) };
	g_array_set_clear_func(catalog->entries, clear_entry);
	generic_list(catalog);
	model_events_list(catalog);
	pmu_list(catalog);
	tracepoints_list(catalog);
}

void catalog_deinit(struct catalog *catalog)
{
	g_array_unref(catalog->entries);
	g_string_chunk_free(catalog->texts);
}

void catalog_add(struct catalog *catalog, struct catalog_entry entry)
{
	entry.name = g_string_chunk_insert(catalog->texts, entry.name);
	g_array_append_val(catalog->entries, entry);
}

static bool are_alike(char one, char other)
{
	return g_ascii_tolower(one) == g_ascii_tolower(other) ||
	       (strchr("-_.", one) && strchr("-_.", other));
}

/* In edits of one character. */
static size_t distance_between(const char *one, const char *other)
{
	size_t length = MIN(strlen(other), MAX_COMPARED_LENGTH);
	size_t row[MAX_COMPARED_LENGTH + 1];
	for (size_t j = 0; j <= length; j++)
		row[j] = j;
	for (; *one; one++) {
		size_t diagonal = row[0]++;
		for (size_t j = 1; j <= length; j++) {
			size_t replaced = diagonal + !are_alike(*one, other[j - 1]);
			diagonal = row[j];
			row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
		}
	}
	return row[length];
}

static int by_distance(const void *left, const void *right)
{
	return (int)((const struct suggestion *)left)->distance -
	       (int)((const struct suggestion *)right)->distance;
}

char *catalog_suggest(const char *name)
{
	SCOPED(catalog) catalog;
	catalog_init(&catalog);
	g_autoptr(GArray) near = g_array_new(false, false, sizeof(struct suggestion));
	size_t limit = strlen(name) / 3 + 1;
	for (size_t i = 0; i < catalog.entries->len; i++) {
		const char *known = g_array_index(catalog.entries, struct catalog_entry, i).name;
		struct suggestion suggestion = { known, distance_between(name, known) };
		if (strcasestr(known, name))
			suggestion.distance = MIN(suggestion.distance, limit);
		if (suggestion.distance <= limit)
			g_array_append_val(near, suggestion);
	}
	g_array_sort(near, by_distance);
	GString *text = g_string_new(NULL);
	for (size_t i = 0, count = MIN(near->len, MAX_SUGGESTIONS); i < count; i++) {
		if (i)
			g_string_append(text, i + 1 < count ? ", " : " or ");
		g_string_append(text, g_array_index(near, struct suggestion, i).name);
	}
	return g_string_free(text, false);
}
