#include "query/span_choice.h"

#include "query/pattern.h"
#include "text/suggestion.h"
#include "text/units.h"

#define MAX_LISTED_NAMES 10
#define MAX_NAMES_IN_HEADING 3

bool span_choice_check(const struct profile *profile, GError **error)
{
	return profile_count(profile, PROFILE_SPANS) > 1 ||
	       error_set(
		       error, 0,
		       "the profile has no spans; record them with tally record --span FUNCTION, or with tally_span_begin and tally_span_end from tally.h");
}

static bool refuse_name(const GPtrArray *known, const char *glob, GError **error)
{
	g_autoptr(GString) text = g_string_new(NULL);
	for (size_t i = 0; i < MIN(known->len, MAX_LISTED_NAMES); i++)
		g_string_append_printf(text, "%s%s", i ? ", " : "", (const char *)known->pdata[i]);
	if (known->len > MAX_LISTED_NAMES)
		g_string_append_printf(text, " and more%s", suggestion_for_the_rest());
	return error_set(error, 0, "the profile has no span %s; it has %s", glob, text->str);
}

static bool check_names(const struct profile *profile, char *const *globs, GError **error)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	g_autoptr(GPtrArray) known = g_ptr_array_new();
	table_for_each(id, &profile->tables[PROFILE_SPANS]) {
		char *name = (char *)profile_timed_span(profile, id)->name;
		if (g_hash_table_add(seen, name))
			g_ptr_array_add(known, name);
	}
	for (; *globs; globs++) {
		bool is_known = false;
		for (size_t i = 0; i < known->len && !is_known; i++)
			is_known = pattern_globs_match((char *[]){ *globs, NULL }, known->pdata[i]);
		if (!is_known)
			return refuse_name(known, *globs, error);
	}
	return true;
}

struct span_choice *span_choice_new(const struct query *query, const struct filter *filter,
				    GError **error)
{
	const struct profile *profile = query->profile;
	if (!span_choice_check(profile, error) ||
	    (filter->spans && !check_names(profile, filter->spans, error)))
		return NULL;
	struct span_choice *choice = g_new(struct span_choice, 1);
	*choice = (struct span_choice){
		.list = span_list_new(query, filter->spans, &filter->slowest),
		.slowest = g_strdup(filter->slowest.text),
		.ids = g_array_new(false, false, sizeof(uint32_t)),
	};
	/* Names are sampled apart, so where they nest, each would stand for the same time. */
	choice->is_scaled = choice->list->groups->len == 1 && !filter->ignores_span_weights;
	g_autofree bool *is_chosen = g_new0(bool, profile_count(profile, PROFILE_SPANS));
	for (size_t i = 0; i < choice->list->groups->len; i++) {
		const struct span_group *group = span_list_group(choice->list, i);
		choice->calls += group->calls;
		choice->chosen_calls += group->chosen_calls;
		for (size_t rank = 0; rank < group->chosen; rank++)
			is_chosen[group->spans[rank].id] = true;
	}
	table_for_each(id, &profile->tables[PROFILE_SPANS]) {
		const struct timed_span *span = profile_timed_span(profile, id);
		if (!is_chosen[id])
			continue;
		g_array_append_val(choice->ids, id);
		choice->migrated_calls += span->flags & SPAN_MIGRATED ? span->weight : 0;
	}
	return choice;
}

void span_choice_free(struct span_choice *choice)
{
	span_list_free(choice->list);
	g_array_unref(choice->ids);
	g_free(choice->slowest);
	g_free(choice);
}

static void append_names(GString *text, const struct span_list *list)
{
	size_t count = list->groups->len;
	if (count > MAX_NAMES_IN_HEADING) {
		g_string_append_printf(text, " of %s names", units_count((int64_t)count).text);
		return;
	}
	for (size_t i = 0; i < count; i++) {
		const char *joint = i + 1 == count ? " and " : ", ";
		g_string_append_printf(text, "%s%s", i ? joint : " of ",
				       span_list_group(list, i)->name);
	}
}

char *span_choice_describe(const struct span_choice *choice)
{
	bool has_one_name = choice->list->groups->len == 1;
	GString *text = g_string_new(NULL);
	if (choice->slowest && has_one_name)
		g_string_printf(text, "the %s slowest of ", units_count(choice->chosen_calls).text);
	else if (choice->slowest && choice->calls)
		g_string_printf(text, "the slowest %s of each name, %s of ", choice->slowest,
				units_count(choice->chosen_calls).text);
	g_string_append_printf(text, "%s call%s", units_count(choice->calls).text,
			       choice->calls == 1 ? "" : "s");
	append_names(text, choice->list);
	return g_string_free(text, false);
}

GArray *span_choice_kept_ids(const struct query *query)
{
	const GArray *chosen = query->spans ? query->spans->ids : NULL;
	size_t count = chosen ? chosen->len : profile_count(query->profile, PROFILE_SPANS) - 1;
	GArray *ids = g_array_new(false, false, sizeof(uint32_t));
	for (size_t i = 0; i < count; i++) {
		uint32_t id = chosen ? g_array_index(chosen, uint32_t, i) : i + 1;
		if (span_passes(query, profile_timed_span(query->profile, id)))
			g_array_append_val(ids, id);
	}
	return ids;
}
