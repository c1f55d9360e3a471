/* The table, and the calls between functions. */
#include "fleet/labels.h"
#include "query/titles.h"
#include "query/vias.h"
#include "render/diff/diff.h"
#include "viewer/answers.h"

static bool get_grouping(const struct question *question, enum grouping *by, GError **error)
{
	const char *name = question_get(question, "by") ?: grouping_names[BY_FUNCTION];
	*by = grouping_parse(name, grouping_names);
	return *by != BY_LABEL || g_str_equal(name, LABEL_HOST) ||
	       error_set(error, 0, "cannot group by %s", name);
}

static bool print_difference(struct question *question, enum grouping by, FILE *out, GError **error)
{
	AUTO(diff) diff = answers_diff(question, VIEW_FLAT, by, error);
	if (!diff)
		return false;
	diff_limit(diff, &(struct row_limits){ 0 }, true);
	g_autoptr(json_t) head = answers_head_of_diff(question, diff);
	json_t *short_names = json_array();
	for (size_t i = 0; by == BY_FUNCTION && i < diff->rows->len; i++) {
		const struct diff_row *row = &g_array_index(diff->rows, struct diff_row, i);
		json_array_append_new(short_names, answers_short_name(diff_row_group(row)->name));
	}
	json_object_set_new(head, "short_names", short_names);
	diff_print_json_rows(diff, head, out);
	return true;
}

/* For rows of lines or addresses: the file of each one's function, which need not be the line's. */
static json_t *list_function_files(const struct rows *rows)
{
	const struct profile *profile = rows->groups->profile;
	g_autoptr(GHashTable) files = g_hash_table_new(NULL, NULL);
	table_for_each(id, &profile->tables[PROFILE_LOCATIONS]) {
		uint32_t chain[PROFILE_MAX_INLINE_DEPTH];
		const struct frame *frame =
			profile_frame(profile, profile_location(profile, id)->frame);
		for (size_t i = 0, count = groups_of_location(rows->groups, id, chain); i < count;
		     i++) {
			uint32_t source = profile_function(profile, frame->function)->source;
			g_hash_table_insert(files, GUINT_TO_POINTER(chain[i]),
					    (char *)profile_source(profile, source)->path);
			frame = profile_frame(profile, frame->caller);
		}
	}
	json_t *list = json_array();
	for (size_t i = 0; i < rows->list->len; i++) {
		const char *file =
			g_hash_table_lookup(files, GUINT_TO_POINTER(rows_get(rows, i)->group));
		json_array_append_new(list, json_text(file ?: ""));
	}
	return list;
}

static json_t *list_short_names(const struct rows *rows)
{
	enum grouping by = rows->groups->by;
	g_auto(GStrv) commands = groups_shorten_commands(rows->groups, TITLE_USUAL_WIDTH);
	json_t *names = json_array();
	for (size_t i = 0; (commands || !grouping_is_by_owner(by)) && i < rows->list->len; i++) {
		uint32_t id = rows_get(rows, i)->group;
		const struct group *group = groups_get(rows->groups, id);
		const char *function = by == BY_FUNCTION ? group->name : group->within;
		json_array_append_new(names, commands ? json_text(commands[id])
						      : answers_short_name(function));
	}
	return names;
}

bool answer_table(struct question *question, FILE *out, GError **error)
{
	enum grouping by;
	if (!get_grouping(question, &by, error))
		return false;
	if (question_side(question) != SIDE_ALL)
		return print_difference(question, by, out, error);
	struct query *query = question_query(question, SIDE_ALL, VIEW_FLAT, by, error);
	AUTO(rows) rows = query ? rows_flat(query, by, error) : NULL;
	if (!rows)
		return false;
	rows_limit(rows, &(struct row_limits){ 0 });
	if (by == BY_FUNCTION)
		vias_add(rows, query);
	g_autoptr(json_t) head = answers_head_of_rows(query, rows);
	json_object_set_new(head, "short_names", list_short_names(rows));
	json_t *short_vias = json_array();
	for (size_t i = 0; query->shows_own && i < rows->list->len; i++)
		json_array_append_new(short_vias, answers_short_name(rows_get(rows, i)->via ?: ""));
	json_object_set_new(head, "short_vias", short_vias);
	if (by == BY_LINE || by == BY_ADDRESS)
		json_object_set_new(head, "function_files", list_function_files(rows));
	report_print_json(&(struct report){ query, .rows = rows }, head, out);
	return true;
}

/* Every call is among its caller's callees, so the rows of callers add nothing. */
bool answer_calls(struct question *question, FILE *out, GError **error)
{
	enum viewer_side side = question_side(question);
	struct query *query = question_query(question, side, VIEW_CALLERS, BY_FUNCTION, error);
	const struct row_limits all = { .order = ORDER_TOTAL };
	AUTO(rows) rows = query ? rows_callers(query, BY_FUNCTION, NULL, &all, error) : NULL;
	if (!rows)
		return false;
	json_t *costs = json_array(), *calls = json_array();
	for (size_t i = 0; i < rows->list->len; i++) {
		const struct cost_row *row = rows_get(rows, i);
		json_int_t total = row->total, count = row->calls;
		if (row->role == ROW_SUBJECT && (row->self || total || count))
			json_array_append_new(costs,
					      json_pack("[iIII]", row->group, (json_int_t)row->self,
							total, count));
		else if (row->role == ROW_CALLEE)
			json_array_append_new(calls, json_pack("[iiIIb]", row->subject, row->group,
							       total, count, row->recursive));
	}
	g_autoptr(json_t) answer = answers_head_of_rows(query, rows);
	json_object_set_new(answer, "functions",
			    answers_functions(rows->groups, question_counterparts(question, side)));
	json_object_set_new(answer, "has_calls", json_boolean(rows->has_calls));
	json_object_set_new(answer, "costs", costs);
	json_object_set_new(answer, "calls", calls);
	answers_print(answer, out);
	return true;
}
