/* What the page asks about: a session, and the parameters of a URL that narrow it to a query. */
#pragma once

#include "query/rows.h"
#include "viewer/counterparts.h"
#include "viewer/session.h"

struct question {
	struct viewer_session *session;
	GHashTable *parameters; /* text by name */
	GPtrArray *queries;	/* these and the next last as long as the question */
	GPtrArray *copies;
	struct counterparts *counterparts; /* NULL until they are wanted */
};

/* `query_string` is as in a URL: "metric=cpu&pid=7". */
bool question_init(struct question *question, struct viewer_session *session,
		   const char *query_string, GError **error);
void question_deinit(struct question *question);

/* NULL if it is absent or empty. */
const char *question_get(const struct question *question, const char *name);

/* Leaves `time` alone if the parameter is absent. See question_origin(). */
bool question_get_time(const struct question *question, const char *name,
		       const struct profile *profile, int64_t *time, GError **error);

/*
 * URLs give times as seconds: since the Unix epoch for a daemon's data, whose first file keeps
 * changing, and otherwise since the start. This is the profile's time 0 there, in microseconds.
 */
int64_t question_origin(const struct profile *profile);

/* Of a difference SIDE_NEW, unless the page asks for the old one; otherwise SIDE_ALL. */
enum viewer_side question_side(const struct question *question);

/* A query that is fit for the rows of that view. Estimated stacks are made in a copy. */
struct query *question_query(struct question *question, enum viewer_side side, enum view view,
			     enum grouping by, GError **error);

/* NULL unless the side is the old one, and its functions can be paired. */
const struct counterparts *question_counterparts(struct question *question, enum viewer_side side);
