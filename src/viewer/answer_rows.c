/* The table, and the calls between functions. */
#include "render/diff/diff.h"
#include "viewer/answers.h"

static bool get_grouping(const struct question *question, enum grouping *by, GError **error)
{
	const char *name = question_get(question, "by") ?: grouping_names[BY_FUNCTION];
	for (*by = 0; grouping_names[*by]; ++*by) {
		if (g_str_equal(name, grouping_names[*by]))
			return true;
	}
	return error_set(error, 0, "cannot group by %s", name);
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
	g_autoptr(json_t) head = answers_head_of_rows(query, rows);
	json_t *short_names = json_array();
	for (size_t i = 0; !grouping_is_by_owner(by) && i < rows->list->len; i++) {
		const struct group *group = groups_get(rows->groups, rows_get(rows, i)->group);
		const char *function = by == BY_FUNCTION ? group->name : group->function ?: group->within;
		json_array_append_new(short_names, answers_short_name(function ?: ""));
	}
	json_object_set_new(head, "short_names", short_names);
	report_print_json(&(struct report){ query, .rows = rows }, head, out);
	return true;
}

/* Every call is among its caller's callees, so the rows of callers add nothing. */
bool answer_calls(struct question *question, FILE *out, GError **error)
{
	struct query *query =
		question_query(question, question_side(question), VIEW_CALLERS, BY_FUNCTION, error);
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
	json_object_set_new(answer, "functions", answers_functions(rows->groups));
	json_object_set_new(answer, "has_calls", json_boolean(rows->has_calls));
	json_object_set_new(answer, "costs", costs);
	json_object_set_new(answer, "calls", calls);
	answers_print(answer, out);
	return true;
}
