/*
 * The answers to the page's questions. Each is JSON, which a NUL and bytes may follow. web/types.js
 * describes them. They are no interface for other programs: the reports' JSON is.
 */
#pragma once

#include "query/diff/diff.h"
#include "render/report.h"
#include "viewer/question.h"

typedef bool answer_function(struct question *question, FILE *out, GError **error);

answer_function answer_overview;
answer_function answer_timeline;
answer_function answer_flame;
answer_function answer_table;
answer_function answer_calls;
answer_function answer_listings;
answer_function answer_samples; /* only for an exported page */

/* NULL if there is no such question. */
answer_function *answers_find(const char *name);

/* `parameters` is as in a URL. */
GBytes *answers_make(answer_function *answer, struct viewer_session *session,
		     const char *parameters, GError **error);

/* Whether an exported page has a table by this. */
static inline bool answers_can_carry(enum grouping by)
{
	return by != BY_LINE && by != BY_ADDRESS && by != BY_CPU;
}

/* The rest is for the answers themselves. */

/* The members of a JSON report but its rows, and the headline. */
json_t *answers_head(const struct report *report);
json_t *answers_head_of_rows(const struct query *query, const struct rows *rows);

/* Old against new, with queries that are fit for `view`. */
struct diff *answers_diff(struct question *question, enum view view, enum grouping by,
			  GError **error);
json_t *answers_head_of_diff(const struct question *question, const struct diff *diff);

/* Without parameters and template arguments; empty if that is the name itself. */
json_t *answers_short_name(const char *name);

/* A list of functions, as columns. Each group's place in it is its id. `counterparts` may be NULL.
 */
json_t *answers_functions(const struct groups *groups, const struct counterparts *counterparts);

/* Returns its place. */
uint32_t answers_add_function(json_t *functions, const struct group *group);

void answers_print(const json_t *answer, FILE *out);
