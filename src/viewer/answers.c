#include "viewer/answers.h"

#include "render/caveats.h"
#include "render/diff/diff.h"
#include "text/function_name.h"

answer_function *answers_find(const char *name)
{
	static const struct {
		const char *name;
		answer_function *answer;
	} answers[] = {
		{ "overview", answer_overview }, { "timeline", answer_timeline },
		{ "flame", answer_flame },	 { "table", answer_table },
		{ "calls", answer_calls },	 { "listings", answer_listings },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(answers); i++) {
		if (g_str_equal(name, answers[i].name))
			return answers[i].answer;
	}
	return NULL;
}

GBytes *answers_make(answer_function *answer, struct viewer_session *session,
		     const char *parameters, GError **error)
{
	SCOPED(question) question;
	if (!question_init(&question, session, parameters, error))
		return NULL;
	char *data;
	size_t size;
	FILE *out = open_memstream(&data, &size);
	bool is_whole = answer(&question, out, error);
	fclose(out);
	g_autoptr(GBytes) bytes = g_bytes_new_take(data, size);
	return is_whole ? g_steal_pointer(&bytes) : NULL;
}

json_t *answers_head(const struct report *report)
{
	const struct query *query = report->query;
	json_t *head = report_json_head(report);
	g_autofree char *facts = report_facts(query, report->summary);
	json_set_text(head, "facts", facts);
	json_set_integer(head, "magnitude", report->summary->magnitude);
	json_object_set_new(head, "has_shares",
			    json_boolean(summary_has_shares(query, report->summary)));
	json_object_set_new(head, "is_maximum", json_boolean(query_rule(query) == METRIC_MAXIMUM));
	json_object_set_new(head, "is_level", json_boolean(query_rule(query) == METRIC_LEVEL));
	json_object_set_new(head, "is_peak", json_boolean(query_rule(query) == METRIC_PEAK));
	json_set_integer(head, "unfiltered_total", report->summary->unfiltered_total);
	return head;
}

json_t *answers_head_of_rows(const struct query *query, const struct rows *rows)
{
	g_autoptr(GPtrArray) caveats = caveats_of_rows(query, rows);
	return answers_head(&(struct report){ query, &rows->summary, caveats, .rows = rows });
}

struct diff *answers_diff(struct question *question, enum view view, enum grouping by,
			  GError **error)
{
	struct query *old = question_query(question, SIDE_OLD, view, by, error);
	struct query *new = old ? question_query(question, SIDE_NEW, view, by, error) : NULL;
	if (!new)
		return NULL;
	rows_prepare(old, view, by);
	rows_prepare(new, view, by);
	return diff_new(old, new, by, DIFF_CHOOSE_JITTER, error);
}

json_t *answers_head_of_diff(const struct question *question, const struct diff *diff)
{
	const GPtrArray *alignment = question->session->alignment;
	g_autoptr(GPtrArray) caveats = g_ptr_array_new_with_free_func(g_free);
	for (size_t i = 0; i < alignment->len; i++)
		g_ptr_array_add(caveats, g_strdup(alignment->pdata[i]));
	diff_add_caveats(diff, caveats);
	json_t *head = answers_head(&(struct report){ diff->new.query, &diff->new.summary, caveats,
						      .rows = diff->new.rows });
	g_autoptr(json_t) old_warnings = json_text_list(diff->old.query->profile->warnings);
	json_array_extend(json_object_get(head, "warnings"), old_warnings);
	g_autofree char *facts = report_facts(diff->old.query, &diff->old.summary);
	json_set_text(head, "old_facts", facts);
	json_object_set_new(head, "change", diff_change_json(&diff->whole));
	return head;
}

json_t *answers_short_name(const char *name)
{
	g_autofree char *bare = name_brief(name);
	return json_text(g_str_equal(bare, name) ? "" : bare);
}

uint32_t answers_add_function(json_t *functions, const struct group *group)
{
	json_t *names = json_object_get(functions, "names");
	json_array_append_new(names, json_text(group->name));
	json_array_append_new(json_object_get(functions, "short_names"),
			      answers_short_name(group->name));
	json_array_append_new(json_object_get(functions, "images"), json_text(group->image));
	json_array_append_new(json_object_get(functions, "files"), json_text(group->file));
	json_array_append_new(json_object_get(functions, "kinds"),
			      json_string(group->cut ? "cut" : ""));
	return json_array_size(names) - 1;
}

json_t *answers_functions(const struct groups *groups, const struct counterparts *counterparts)
{
	json_t *functions =
		json_pack("{s[]s[]s[]s[]s[]}", "names", "short_names", "images", "files", "kinds");
	for (uint32_t id = 0; id < groups->table.count; id++)
		answers_add_function(
			functions, counterparts_of_function(counterparts, groups_get(groups, id)));
	return functions;
}

void answers_print(const json_t *answer, FILE *out)
{
	json_dumpf(answer, out, JSON_COMPACT);
}
