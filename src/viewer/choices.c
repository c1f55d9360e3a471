#include "viewer/choices.h"

#include "query/span_choice.h"
#include "text/json.h"
#include "text/text.h"

/* The list [name, image, file]. Any other text is a name, in whatever image and file. */
static json_t *parse_function(const char *text)
{
	json_t *parts = g_str_has_prefix(text, "[\"") ? json_loads(text, 0, NULL) : NULL;
	return parts ?: json_pack("[o]", json_string_nocheck(text));
}

/* The page knows a name as valid UTF-8, which is not always how the profile spells it. */
static bool is_spelled(const char *text, const char *wanted)
{
	g_autofree char *valid = strstr(wanted, "\\x") ? text_valid(text) : NULL;
	return g_str_equal(valid ?: text, wanted);
}

static bool is_function(const struct group *group, const json_t *parts)
{
	const char *const texts[] = { group->name, group->image, group->file };
	for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
		const char *wanted = json_string_value(json_array_get(parts, i));
		if (wanted && !is_spelled(texts[i], wanted))
			return false;
	}
	return true;
}

const struct group *choices_find_function(struct groups *functions, const char *text)
{
	g_autoptr(json_t) parts = parse_function(text);
	table_for_each(frame, &functions->profile->tables[PROFILE_FRAMES]) {
		const struct group *group =
			groups_get(functions, groups_of_frame(functions, frame));
		if (is_function(group, parts))
			return group;
	}
	return NULL;
}

/* By function. */
static bool *match_function(struct groups *functions, const struct counterparts *counterparts,
			    const char *text)
{
	const struct profile *profile = functions->profile;
	g_autoptr(json_t) parts = parse_function(text);
	bool *matches = g_new0(bool, profile_count(profile, PROFILE_FUNCTIONS));
	table_for_each(frame, &profile->tables[PROFILE_FRAMES]) {
		const struct group *group =
			groups_get(functions, groups_of_frame(functions, frame));
		matches[profile_frame(profile, frame)->function] =
			is_function(counterparts_of_function(counterparts, group), parts);
	}
	return matches;
}

static bool narrow_functions(struct question *question, enum viewer_side side, struct query *query,
			     bool is_focus, GError **error)
{
	const char *list = question_get(question, is_focus ? "focus" : "exclude");
	if (!list)
		return true;
	const struct counterparts *counterparts = question_counterparts(question, side);
	AUTO(groups) functions = groups_new(query->profile, BY_FUNCTION);
	g_auto(GStrv) lines = g_strsplit(list, "\n", -1);
	for (char **line = lines; *line; line++) {
		g_autofree bool *matches = match_function(functions, counterparts, *line);
		if (!is_focus)
			query_narrow_exclude(query, matches);
		else if (!query_narrow_focus(query, matches, error))
			return false;
	}
	return true;
}

static bool narrow_threads(struct question *question, enum viewer_side side, struct query *query,
			   bool by_process, GError **error)
{
	const char *name = by_process ? "pid" : "tid", *text = question_get(question, name);
	if (!text)
		return true;
	g_autoptr(GArray) ids = quantity_parse_ranges(text, UINT32_MAX);
	if (!ids)
		return error_set(error, 0, "cannot use %s %s: expected numbers such as 3,5", name,
				 text);
	const struct filter filter = { .pids = by_process ? ids : NULL,
				       .tids = by_process ? NULL : ids };
	struct profile *shown =
		side == SIDE_OLD ? question->session->profiles[SIDE_NEW] : query->profile;
	g_autofree bool *chosen = query_find_threads(shown, &filter);
	g_autofree bool *paired = side == SIDE_OLD ? counterparts_of_threads(query->profile, shown,
									     chosen, by_process)
						   : NULL;
	query_narrow_threads(query, paired ?: chosen);
	return true;
}

/* "TID START DURATION", in nanoseconds. What follows is for the page's own use. */
static void narrow_to_span(const struct question *question, struct query *query)
{
	const char *text = question_get(question, "span");
	if (!text)
		return;
	char *rest;
	uint64_t tid = g_ascii_strtoull(text, &rest, 10);
	int64_t start = g_ascii_strtoll(rest, &rest, 10),
		duration = g_ascii_strtoll(rest, NULL, 10);
	g_autoptr(GArray) ids = span_choice_kept_ids(query);
	size_t count = 0;
	for (size_t i = 0; i < ids->len && !count; i++) {
		uint32_t id = g_array_index(ids, uint32_t, i);
		const struct timed_span *span = profile_timed_span(query->profile, id);
		if (span->start_ns == start && span->duration_ns == duration &&
		    profile_thread(query->profile, span->thread)->tid == tid)
			g_array_index(ids, uint32_t, count++) = id;
	}
	query_narrow_spans(query, g_array_set_size(ids, count));
}

bool choices_narrow(struct question *question, enum viewer_side side, struct query *query,
		    GError **error)
{
	/* First, since a thread that held a span up is not the span's own. */
	narrow_to_span(question, query);
	int64_t since = INT64_MIN, until = INT64_MAX;
	if (!question_get_time(question, "since", query->profile, &since, error) ||
	    !question_get_time(question, "until", query->profile, &until, error))
		return false;
	query_narrow_time(query, since, until);
	return narrow_threads(question, side, query, true, error) &&
	       narrow_threads(question, side, query, false, error) &&
	       narrow_functions(question, side, query, true, error) &&
	       narrow_functions(question, side, query, false, error);
}
