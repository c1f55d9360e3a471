#include "viewer/question.h"

#include <math.h>

#include "fleet/division.h"
#include "fleet/labels.h"
#include "profile/merge.h"
#include "profile/series.h"
#include "viewer/choices.h"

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
	if (!question->parameters)
		return error_set(error, 0,
				 "cannot read the parameters: expected NAME=VALUE&…, in UTF-8");
	const char *held = question_get(question, "hold");
	if (held)
		question->session = viewer_session_hold(session, g_ascii_strtoull(held, NULL, 10));
	return true;
}

void question_deinit(struct question *question)
{
	g_clear_pointer(&question->parameters, g_hash_table_unref);
	g_clear_pointer(&question->counterparts, counterparts_free);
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
	if (!question_get(question, "diff"))
		return SIDE_ALL;
	return question_get(question, "old") ? SIDE_OLD : SIDE_NEW;
}

static const char *metric_of(const struct question *question, struct profile *profile)
{
	return question_get(question, "metric")
		       ?: viewer_session_first_metric(question->session, profile);
}

static struct query *make_query(struct question *question, enum viewer_side side,
				struct profile *profile, GError **error)
{
	const struct viewer_setup *setup = &question->session->setup;
	struct filter filter = *setup->filter;
	const char *own = question_get(question, "own");
	filter.shows_own = own ? g_str_equal(own, "1") : filter.shows_own;
	AUTO(query) query = query_new(profile, metric_of(question, profile), &filter, error);
	if (!query || !choices_narrow(question, side, query, error))
		return NULL;
	query->lacks_call_sites = setup->lacks_call_sites;
	return g_steal_pointer(&query);
}

static struct profile *copy_of(struct question *question, struct profile *profile, GError **error)
{
	struct profile *copy = profile_new();
	g_ptr_array_add(question->copies, copy);
	return profile_merge(copy, profile, error) ? copy : NULL;
}

/* A store adds up its hosts unless it is asked not to. */
static struct profile *profile_for(struct question *question, enum viewer_side side,
				   enum grouping by, GError **error)
{
	struct profile *profile = viewer_session_profile(question->session, side, error);
	if (!profile || by != BY_LABEL || !viewer_session_is_store(question->session))
		return profile;
	profile = viewer_session_load_by_host(question->session, side, error);
	if (profile)
		g_ptr_array_add(question->copies, profile);
	return profile;
}

struct query *question_query(struct question *question, enum viewer_side side, enum view view,
			     enum grouping by, GError **error)
{
	struct profile *profile = profile_for(question, side, by, error);
	struct query *query = profile ? make_query(question, side, profile, error) : NULL;
	if (query && rows_need_estimate(query, view, by)) {
		query_free(query);
		profile = copy_of(question, profile, error);
		query = profile ? make_query(question, side, profile, error) : NULL;
	}
	if (!query)
		return NULL;
	if (by == BY_LABEL && !profile->row_label)
		division_apply(profile, LABEL_HOST);
	g_ptr_array_add(question->queries, query);
	return query;
}

static struct query *unfiltered_query(struct question *question, enum viewer_side side)
{
	struct profile *profile = question->session->profiles[side];
	struct query all = query_of_all(profile);
	if (rows_need_estimate(&all, VIEW_FLAT, BY_FUNCTION))
		profile = copy_of(question, profile, NULL);
	struct query *query =
		profile ? query_new(profile, metric_of(question, profile), NULL, NULL) : NULL;
	if (query)
		g_ptr_array_add(question->queries, query);
	return query;
}

const struct counterparts *question_counterparts(struct question *question, enum viewer_side side)
{
	if (side != SIDE_OLD)
		return NULL;
	if (question->counterparts)
		return question->counterparts;
	struct query *old = unfiltered_query(question, SIDE_OLD);
	struct query *new = old ? unfiltered_query(question, SIDE_NEW) : NULL;
	struct diff *diff = new ? diff_new(old, new, BY_FUNCTION, DIFF_CHOOSE_JITTER, NULL) : NULL;
	return question->counterparts = diff ? counterparts_new(diff) : NULL;
}
