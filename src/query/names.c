#include "query/names.h"

#include <string.h>

#include "text/function_name.h"

#define MAX_SUGGESTIONS 5
#define MAX_COMPARED_LENGTH 128

static bool is_word_character(char c)
{
	return g_ascii_isalnum(c) || c == '_' || c & 0x80;
}

static bool ends_in_parts(const char *name, const char *parts)
{
	if (!g_str_has_suffix(name, parts) || g_str_equal(name, parts))
		return false;
	return !is_word_character(name[strlen(name) - strlen(parts) - 1]);
}

enum closeness {
	UNRELATED,
	SAME_ENDING,
	SAME_BARE_NAME,
	SAME_BUT_PARAMETERS,
	SAME_NAME,
};

static enum closeness closeness_of(const char *name, const char *wanted)
{
	if (g_str_equal(name, wanted))
		return SAME_NAME;
	g_autofree char *without_parameters = name_without_parameters(name);
	if (g_str_equal(without_parameters, wanted))
		return SAME_BUT_PARAMETERS;
	g_autofree char *bare = name_bare(name);
	/* Compilers name their variants of f "f.constprop.0", and linkers "f@@VERSION". */
	bool variant = g_str_has_prefix(bare, wanted) && bare[strlen(wanted)] &&
		       strchr(".@", bare[strlen(wanted)]);
	if (variant || g_str_equal(bare, wanted))
		return SAME_BARE_NAME;
	bool ending = ends_in_parts(bare, wanted) || ends_in_parts(without_parameters, wanted) ||
		      ends_in_parts(name, wanted);
	return ending ? SAME_ENDING : UNRELATED;
}

static size_t edit_distance(const char *a, const char *b)
{
	size_t length = strlen(b);
	size_t row[MAX_COMPARED_LENGTH + 1];
	if (strlen(a) > MAX_COMPARED_LENGTH || length > MAX_COMPARED_LENGTH)
		return SIZE_MAX;
	for (size_t j = 0; j <= length; j++)
		row[j] = j;
	for (; *a; a++) {
		size_t diagonal = row[0]++;
		for (size_t j = 1; j <= length; j++) {
			size_t replaced =
				diagonal + (g_ascii_tolower(*a) != g_ascii_tolower(b[j - 1]));
			diagonal = row[j];
			row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
		}
	}
	return row[length];
}

struct suggestion {
	size_t distance;
	const char *name;
};

static int compare_suggestions(const void *left, const void *right)
{
	const struct suggestion *a = left;
	const struct suggestion *b = right;
	if (a->distance != b->distance)
		return a->distance < b->distance ? -1 : 1;
	return strcmp(a->name, b->name);
}

static void suggest(const struct groups *groups, const char *wanted, GString *out)
{
	g_autoptr(GStringChunk) names = g_string_chunk_new(4096);
	g_autoptr(GArray) near = g_array_new(false, false, sizeof(struct suggestion));
	size_t tolerance = 1 + strlen(wanted) / 4;
	for (uint32_t id = GROUP_UNKNOWN + 1; id < groups->table.count; id++) {
		g_autofree char *bare = name_bare(groups_get(groups, id)->name);
		const char *scope_end = strrchr(bare, ':');
		size_t distance = MIN(edit_distance(bare, wanted),
				      scope_end ? edit_distance(scope_end + 1, wanted) : SIZE_MAX);
		if (strlen(bare) > MAX_COMPARED_LENGTH ||
		    (distance > tolerance && !strcasestr(bare, wanted)))
			continue;
		struct suggestion suggestion = { distance,
						 g_string_chunk_insert_const(names, bare) };
		g_array_append_val(near, suggestion);
	}
	g_array_sort(near, compare_suggestions);
	const char *previous = NULL;
	for (size_t i = 0, count = 0; i < near->len && count < MAX_SUGGESTIONS; i++) {
		const char *name = g_array_index(near, struct suggestion, i).name;
		if (name != previous)
			g_string_append_printf(out, "%s%s", count++ ? ", " : "", name);
		previous = name;
	}
}

bool *names_find(const struct groups *groups, const char *name, GError **error)
{
	g_autofree uint8_t *closeness = g_new0(uint8_t, groups->table.count);
	uint8_t best = UNRELATED;
	table_for_each(id, &groups->table) {
		closeness[id] =
			*name ? closeness_of(groups_get(groups, id)->name, name) : UNRELATED;
		best = MAX(best, closeness[id]);
	}
	if (best == UNRELATED) {
		g_autoptr(GString) near = g_string_new(NULL);
		suggest(groups, name, near);
		error_set(error, 0, "no %s named %s has any cost; %s%s%s%s",
			  grouping_names[groups->by], name,
			  near->len ? "did you mean " : "tally report --all lists those that do",
			  near->str, near->len ? "?" : "",
			  groups->profile->is_folded
				  ? " (the frames of Python's interpreter need --native)"
				  : "");
		return NULL;
	}
	bool *picked = g_new0(bool, groups->table.count);
	table_for_each(id, &groups->table)
		picked[id] = closeness[id] == best;
	return picked;
}
