/* The profiles that a viewer shows, which follow their files. */
#pragma once

#include "open/selection.h"
#include "query/annotate/binaries.h"
#include "render/annotate/sources.h"

enum viewer_side {
	SIDE_ALL,
	SIDE_OLD,
	SIDE_NEW,
	SIDE_COUNT
};

/* What the command line asks for. All of it must outlive the session. */
struct viewer_setup {
	char *const *paths;	     /* at least one, and then NULL */
	struct selection *selection; /* loads them; NULL if nothing reloads */
	char *const *labels[SIDE_COUNT];
	const char *metric;
	const struct filter *filter;
	const char *filter_text;
	const struct source_search *search;
	const struct debug_search *debug;
	int64_t written_ns;
	bool lacks_call_sites; /* of the profile that is handed over, as in struct query */
	bool starts_with_difference;
	bool has_control; /* over the daemon of paths[0] */
};

struct viewer_session {
	struct viewer_setup setup;
	struct profile *profiles[SIDE_COUNT]; /* NULL until they are wanted */
	struct binaries *binaries[SIDE_COUNT];
	GPtrArray *alignment; /* notes on how old and new were made comparable */
	GError *trouble;      /* why the files as they are now cannot be shown; or NULL */
	uint32_t revision;    /* counts the loads */
	uint64_t signature;   /* of the files' sizes and times */
	int64_t changed_at;   /* on the monotonic clock, as is the next; 0 if they never did */
	int64_t reload_after;
	int64_t held_until; /* a paused page wants this revision */
	GPtrArray *earlier; /* sessions that keep such revisions, and never reload; NULL in those */
};

/* Takes over `profile` as all the files; with NULL it loads them, and may be left in trouble. */
struct viewer_session *viewer_session_new(const struct viewer_setup *setup,
					  struct profile *profile);
void viewer_session_free(struct viewer_session *session);
AUTO_DEFINE(viewer_session)

/* Loads the files again if they have changed. If that fails, the session keeps what it has. */
void viewer_session_refresh(struct viewer_session *session);

/*
 * The session of that revision, which then outlasts new loads for some minutes. If it is gone
 * already, the latest stands in.
 */
struct viewer_session *viewer_session_hold(struct viewer_session *session, uint64_t revision);

/* Whether the files changed in the last few seconds. */
bool viewer_session_is_live(const struct viewer_session *session);

/* Whether there are two files, which can be read again one by one. */
bool viewer_session_can_compare(const struct viewer_session *session);

/* The side that is loaded from the start; the others are when they are wanted. */
enum viewer_side viewer_session_first_side(const struct viewer_session *session);

struct profile *viewer_session_profile(struct viewer_session *session, enum viewer_side side,
				       GError **error);

bool viewer_session_is_store(const struct viewer_session *session);

/* Reads a side of a store anew, with its hosts apart. The caller frees it. */
struct profile *viewer_session_load_by_host(const struct viewer_session *session,
					    enum viewer_side side, GError **error);

/* That of the command line, which goes when a daemon changes its event; or else the default. */
const char *viewer_session_first_metric(const struct viewer_session *session,
					struct profile *profile);

/* For a side whose profile is loaded. */
struct binaries *viewer_session_binaries(struct viewer_session *session, enum viewer_side side);
