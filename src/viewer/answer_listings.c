/* Source or assembly: of one function in full, or without a name, the hot parts of the costliest.
 */
#include <inttypes.h>

#include "render/annotate/listings.h"
#include "viewer/answers.h"
#include "viewer/choices.h"

#define CONTEXT_ROWS 5
#define MAX_SUBJECTS 100
#define MIN_SHARE 0.001

static json_t *describe_function(const struct group *group)
{
	return json_pack("{sososo}", "name", json_text(group->name), "image",
			 json_text(group->image), "file", json_text(group->file));
}

static json_t *describe_row(const struct listing_row *row, const struct groups *functions,
			    const struct counterparts *counterparts)
{
	static const char *const kinds[] = {
		[LISTING_FILE] = "file",     [LISTING_LINE] = "line",
		[LISTING_ORIGIN] = "origin", [LISTING_INSTRUCTION] = "instruction",
		[LISTING_CALL] = "call",     [LISTING_FOLD] = "fold",
		[LISTING_NOTE] = "note",
	};
	const char *const texts[][2] = {
		{ "kind", kinds[row->kind] },
		{ "text", row->text },
		{ "target", row->target },
		{ "comment", row->comment },
		{ "loops", row->loop_marks },
		{ "file", row->kind == LISTING_ORIGIN ? row->file : NULL },
	};
	const struct {
		const char *key;
		int64_t value;
	} numbers[] = {
		{ "self", row->cost.self },
		{ "total", row->cost.total },
		{ "is_bound", row->cost.is_bound },
		{ "line", row->line },
		{ "calls", row->call ? row->call->calls : 0 },
		{ "is_inlined", row->call && row->call->is_inlined },
	};
	json_t *object = json_object();
	for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
		if (texts[i][1])
			json_set_text(object, texts[i][0], texts[i][1]);
	}
	for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
		if (numbers[i].value)
			json_set_integer(object, numbers[i].key, numbers[i].value);
	}
	if (row->kind == LISTING_CALL && row->text)
		json_object_set_new(object, "short_name", answers_short_name(row->text));
	if (row->kind == LISTING_CALL && row->call)
		json_object_set_new(
			object, "callee",
			describe_function(counterparts_of_function(
				counterparts, groups_get(functions, row->call->callee))));
	if (row->kind == LISTING_INSTRUCTION)
		json_object_set_new(object, "address", json_sprintf("%" PRIx64, row->address));
	return object;
}

static json_t *describe_listing(const struct lister *lister, size_t index,
				const struct counterparts *counterparts)
{
	AUTO(listing) listing = listing_new(lister, index);
	const struct groups *functions = lister->annotation->functions;
	json_t *rows = json_array();
	for (size_t i = 0; i < listing->rows->len; i++)
		json_array_append_new(
			rows, describe_row(&g_array_index(listing->rows, struct listing_row, i),
					   functions, counterparts));
	json_t *object = describe_function(groups_get(functions, listing->subject->group));
	json_object_set_new(object, "rows", rows);
	return object;
}

bool answer_listings(struct question *question, FILE *out, GError **error)
{
	enum viewer_side side = question_side(question);
	struct query *query = question_query(question, side, VIEW_FLAT, BY_ADDRESS, error);
	if (!query)
		return false;
	const char *name = question_get(question, "function");
	AUTO(groups) functions = groups_new(query->profile, BY_FUNCTION);
	const struct group *function = name ? choices_find_function(functions, name) : NULL;
	if (name && !function)
		return error_set(error, 0,
				 "the profile does not say where this function's code is");
	const struct annotation_request request = {
		.kind = question_get(question, "asm") ? SUBJECT_CODE : SUBJECT_FUNCTION,
		.function = function,
		.limits = { .max_count = MAX_SUBJECTS,
			    .min_share = name ? 0 : MIN_SHARE,
			    .order = question_get(question, "total") ? ORDER_TOTAL : ORDER_SELF },
	};
	g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
	const struct listing_origins origins = { question->session->setup.search,
						 viewer_session_binaries(question->session, side),
						 warnings };
	SCOPED(listings)
	listings = { .lister = {
			     .extent = name ? EXTENT_UNFOLDED : EXTENT_HOT,
			     .syntax = question_get(question, "intel") ? SYNTAX_INTEL : SYNTAX_ATT,
			     .context = CONTEXT_ROWS,
		     } };
	if (!listings_init(&listings, query, request, &origins, error))
		return false;

	json_t *list = json_array();
	for (size_t i = 0; i < listings.annotation->subjects->len; i++)
		json_array_append_new(list,
				      describe_listing(&listings.lister, i,
						       question_counterparts(question, side)));
	g_ptr_array_extend_and_steal(listings.caveats, g_steal_pointer(&warnings));
	const struct rows rows = { .groups = listings.annotation->functions };
	g_autoptr(json_t) answer = answers_head(
		&(struct report){ query, &listings.summary, listings.caveats, .rows = &rows });
	json_object_set_new(answer, "listings", list);
	answers_print(answer, out);
	return true;
}
