#include "query/names.h"

#include <string.h>

#include "text/function_name.h"
#include "text/name_syntax.h"
#include "text/suggestion.h"

#define MAX_SUGGESTIONS 5
#define MAX_COMPARED_LENGTH 128

static bool ends_in_parts(const char *name, const char *parts)
{
	if (!g_str_has_suffix(name, parts) || g_str_equal(name, parts))
		return false;
	return !name_is_word_character(name[strlen(name) - strlen(parts) - 1]);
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
	g_autofree char *tidy = name_tidy(name);
	if (g_str_equal(tidy, wanted))
		return SAME_BUT_PARAMETERS;
	g_autofree char *bare = name_shortest(name);
	/* Compilers name their variants of f "f.constprop.0", and linkers "f@@VERSION". */
	bool variant = g_str_has_prefix(bare, wanted) && bare[strlen(wanted)] &&
		       strchr(".@", bare[strlen(wanted)]);
	if (variant || g_str_equal(bare, wanted))
		return SAME_BARE_NAME;
	g_autofree char *brief = name_brief(name);
	if (g_str_equal(brief, wanted))
		return SAME_BARE_NAME;
	bool ending = ends_in_parts(bare, wanted) || ends_in_parts(without_parameters, wanted) ||
		      ends_in_parts(name, wanted) || ends_in_parts(brief, wanted);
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

struct near_name {
	size_t distance;
	const char *name;
};

static int compare_near_names(const void *left, const void *right)
{
	const struct near_name *a = left;
	const struct near_name *b = right;
	if (a->distance != b->distance)
		return a->distance < b->distance ? -1 : 1;
	return strcmp(a->name, b->name);
}

static void suggest(const struct groups *groups, const char *wanted, GString *out)
{
	g_autoptr(GStringChunk) names = g_string_chunk_new(4096);
	g_autoptr(GArray) near = g_array_new(false, false, sizeof(struct near_name));
	size_t tolerance = 1 + strlen(wanted) / 4;
	for (uint32_t id = GROUP_UNKNOWN + 1; id < groups->table.count; id++) {
		g_autofree char *bare = name_shortest(groups_get(groups, id)->name);
		const char *scope_end = strrchr(bare, ':');
		size_t distance = MIN(edit_distance(bare, wanted),
				      scope_end ? edit_distance(scope_end + 1, wanted) : SIZE_MAX);
		if (strlen(bare) > MAX_COMPARED_LENGTH ||
		    (distance > tolerance && !strcasestr(bare, wanted)))
			continue;
		struct near_name found = { distance, g_string_chunk_insert_const(names, bare) };
		g_array_append_val(near, found);
	}
	g_array_sort(near, compare_near_names);
	const char *previous = NULL;
	for (size_t i = 0, count = 0; i < near->len && count < MAX_SUGGESTIONS; i++) {
		const char *name = g_array_index(near, struct near_name, i).name;
		if (name != previous)
			g_string_append_printf(out, "%s%s", count++ ? ", " : "", name);
		previous = name;
	}
}

/* A name that was copied from a table has lost parts of itself, so only the rest can be compared.
 */
static char *without_omissions(const char *name)
{
	if (!strstr(name, "…") && !strstr(name, " ‹") && !strstr(name, " #"))
		return g_strdup(name);
	g_autofree char *start = g_strdup(g_str_has_prefix(name, "…") ? name + strlen("…") : name);
	*(strstr(start, " ‹") ?: strstr(start, " #") ?: strchr(start, 0)) = 0;
	return name_brief(start);
}

static enum closeness closeness_of_group(const struct group *group, const char *wanted)
{
	if (!g_strcmp0(group->linkage_name, wanted))
		return SAME_NAME;
	enum closeness best = closeness_of(group->name, wanted);
	g_auto(GStrv) aliases = group->aliases ? g_strsplit(group->aliases, "\n", -1) : NULL;
	for (char **alias = aliases; alias && *alias; alias++) {
		enum closeness closeness = closeness_of(*alias, wanted);
		best = MAX(best, closeness);
	}
	return best;
}

static uint8_t rate_groups(const struct groups *groups, const char *name, uint8_t *closeness)
{
	uint8_t best = UNRELATED;
	table_for_each(id, &groups->table) {
		closeness[id] =
			*name ? closeness_of_group(groups_get(groups, id), name) : UNRELATED;
		best = MAX(best, closeness[id]);
	}
	return best;
}

bool *names_find(const struct groups *groups, const char *name, GError **error)
{
	g_autofree uint8_t *closeness = g_new0(uint8_t, groups->table.count);
	g_autofree char *shorter = without_omissions(name);
	uint8_t best =
		rate_groups(groups, name, closeness) ?: rate_groups(groups, shorter, closeness);
	if (best == UNRELATED) {
		g_autoptr(GString) near = g_string_new(NULL);
		suggest(groups, name, near);
		error_set(error, 0, "no %s named %s has any cost; %s%s%s%s",
			  grouping_names[groups->by], name,
			  near->len ? "did you mean " : suggestion("report --all"), near->str,
			  near->len ? "?" : " lists those that do",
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
