#include "viewer/question.h"

#include <math.h>

#include "profile/merge.h"
#include "profile/series.h"

#define MAX_SECONDS 1e12

bool question_init(struct question *question, struct scene *scene, const char *query_string,
		   GError **error)
{
	*question = (struct question){
		.scene = scene,
		.parameters =
			g_uri_parse_params(query_string, -1, "&", G_URI_PARAMS_WWW_FORM, NULL),
		.queries = g_ptr_array_new_with_free_func((GDestroyNotify)query_free),
		.copies = g_ptr_array_new_with_free_func((GDestroyNotify)profile_free),
	};
	return question->parameters ||
	       error_set(error, 0, "cannot read the parameters: expected NAME=VALUE&…, in UTF-8");
}

void question_deinit(struct question *question)
{
	g_clear_pointer(&question->parameters, g_hash_table_unref);
	g_clear_pointer(&question->queries, g_ptr_array_unref);
	g_clear_pointer(&question->copies, g_ptr_array_unref);
}

const char *question_get(const struct question *question, const char *name)
{
	const char *value = g_hash_table_lookup(question->parameters, name);
	return value && *value ? value : NULL;
}

int64_t question_origin(const struct profile *profile)
{
	return series_of(profile) ? profile_run(profile, 1)->start_ns / 1000 : 0;
}

bool question_get_time(const struct question *question, const char *name,
		       const struct profile *profile, int64_t *time, GError **error)
{
	const char *text = question_get(question, name);
	if (!text)
		return true;
	char *end;
	double seconds = g_ascii_strtod(text, &end);
	if (*end || !(fabs(seconds) < MAX_SECONDS))
		return error_set(error, 0, "cannot use %s %s: expected seconds", name, text);
	*time = llround(seconds * G_TIME_SPAN_SECOND) - question_origin(profile);
	return true;
}

enum scene_side question_side(const struct question *question)
{
	return question_get(question, "diff") ? SIDE_NEW : SIDE_ALL;
}

/* The page's parts of a filter, which replace or add to those of the command line. */
struct narrowing {
	GArray *pids;
	GArray *tids;
	char **processes;
	char **threads;
	char **focus;
	char **exclude;
};

static void narrowing_deinit(struct narrowing *narrowing)
{
	g_clear_pointer(&narrowing->pids, g_array_unref);
	g_clear_pointer(&narrowing->tids, g_array_unref);
	g_strfreev(narrowing->processes);
	g_strfreev(narrowing->threads);
	g_strfreev(narrowing->focus);
	g_strfreev(narrowing->exclude);
}

static bool get_numbers(const struct question *question, const char *name, GArray **ranges,
			GError **error)
{
	const char *text = question_get(question, name);
	*ranges = text ? quantity_parse_ranges(text, UINT32_MAX) : NULL;
	return !text || *ranges ||
	       error_set(error, 0, "cannot use %s %s: expected numbers such as 3,5", name, text);
}

/* A list has an entry a line. It is NULL if the parameter is absent, and otherwise ends in `more`.
 */
static char **get_list(const struct question *question, const char *name, char **more)
{
	const char *text = question_get(question, name);
	if (!text)
		return NULL;
	g_auto(GStrv) own = g_strsplit(text, "\n", -1);
	g_autoptr(GStrvBuilder) list = g_strv_builder_new();
	g_strv_builder_addv(list, (const char **)own);
	if (more)
		g_strv_builder_addv(list, (const char **)more);
	return g_strv_builder_end(list);
}

static struct query *make_query(const struct question *question, struct profile *profile,
				GError **error)
{
	const struct scene_setup *setup = &question->scene->setup;
	struct filter filter = setup->filter ? *setup->filter : (struct filter){ 0 };
	SCOPED(narrowing)
	page = {
		.processes = get_list(question, "process", NULL),
		.threads = get_list(question, "thread", NULL),
		.focus = get_list(question, "focus", NULL),
		.exclude = get_list(question, "exclude", filter.exclude),
	};
	int64_t since = INT64_MIN, until = INT64_MAX;
	if (!get_numbers(question, "pid", &page.pids, error) ||
	    !get_numbers(question, "tid", &page.tids, error) ||
	    !question_get_time(question, "since", profile, &since, error) ||
	    !question_get_time(question, "until", profile, &until, error))
		return NULL;
	filter.pids = page.pids ?: filter.pids;
	filter.tids = page.tids ?: filter.tids;
	filter.processes = page.processes ?: filter.processes;
	filter.threads = page.threads ?: filter.threads;
	filter.focus = page.focus ?: filter.focus;
	filter.exclude = page.exclude ?: filter.exclude;
	struct query *query = query_new(profile, question_get(question, "metric") ?: setup->metric,
					&filter, error);
	if (query)
		query_narrow_time(query, since, until);
	return query;
}

struct query *question_query(struct question *question, enum scene_side side, enum view view,
			     enum grouping by, GError **error)
{
	struct profile *profile = scene_profile(question->scene, side, error);
	struct query *query = profile ? make_query(question, profile, error) : NULL;
	if (query && rows_need_estimate(query, view, by)) {
		query_free(query);
		struct profile *copy = profile_new();
		g_ptr_array_add(question->copies, copy);
		query = profile_merge(copy, profile, error) ? make_query(question, copy, error)
							    : NULL;
	}
	if (query)
		g_ptr_array_add(question->queries, query);
	return query;
}
