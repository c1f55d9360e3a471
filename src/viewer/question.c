#include "viewer/question.h"

#include <math.h>

#include "profile/merge.h"
#include "profile/series.h"

#define MAX_SECONDS 1e12

bool question_init(struct question *question, struct viewer_session *session,
		   const char *query_string, GError **error)
{
	*question = (struct question){
		.session = session,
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
	return series_of(profile) ? profile_first_run(profile)->start_ns / 1000 : 0;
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

enum viewer_side question_side(const struct question *question)
{
	return question_get(question, "diff") ? SIDE_NEW : SIDE_ALL;
}

static void filter_deinit(struct filter *filter)
{
	g_clear_pointer(&filter->pids, g_array_unref);
	g_clear_pointer(&filter->tids, g_array_unref);
	g_strfreev(filter->processes);
	g_strfreev(filter->threads);
	g_strfreev(filter->focus);
	g_strfreev(filter->exclude);
}

static bool get_numbers(const struct question *question, const char *name, GArray **ranges,
			GError **error)
{
	const char *text = question_get(question, name);
	*ranges = text ? quantity_parse_ranges(text, UINT32_MAX) : NULL;
	return !text || *ranges ||
	       error_set(error, 0, "cannot use %s %s: expected numbers such as 3,5", name, text);
}

/* A list has an entry a line. It is NULL if the parameter is absent. */
static char **get_list(const struct question *question, const char *name)
{
	const char *text = question_get(question, name);
	return text ? g_strsplit(text, "\n", -1) : NULL;
}

/* The page's filters only ever narrow those of the command line. */
static struct query *make_query(const struct question *question, struct profile *profile,
				GError **error)
{
	const struct viewer_setup *setup = &question->session->setup;
	SCOPED(filter)
	page = {
		.processes = get_list(question, "process"),
		.threads = get_list(question, "thread"),
		.focus = get_list(question, "focus"),
		.exclude = get_list(question, "exclude"),
	};
	int64_t since = INT64_MIN, until = INT64_MAX;
	if (!get_numbers(question, "pid", &page.pids, error) ||
	    !get_numbers(question, "tid", &page.tids, error) ||
	    !question_get_time(question, "since", profile, &since, error) ||
	    !question_get_time(question, "until", profile, &until, error))
		return NULL;
	const char *metric = question_get(question, "metric") ?: setup->metric;
	AUTO(query) query = query_new(profile, metric, setup->filter, error);
	if (!query || !query_narrow(query, &page, error))
		return NULL;
	query_narrow_time(query, since, until);
	return g_steal_pointer(&query);
}

struct query *question_query(struct question *question, enum viewer_side side, enum view view,
			     enum grouping by, GError **error)
{
	struct profile *profile = viewer_session_profile(question->session, side, error);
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
