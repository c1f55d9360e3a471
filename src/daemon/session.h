/*
 * The recording of one file. Each has events, tables and caches of its own: so a file stands alone,
 * memory stays level, and a change of settings that fails leaves the running session untouched.
 */
#pragma once

#include "daemon/settings.h"

struct daemon_session {
	struct settings settings;
	struct plan plan;
	char *name; /* of the file */
	struct recording *recording;
	struct engine *engine; /* NULL once it has stopped */
	char *caveat;	       /* or NULL */
	int64_t began_at;      /* when all its events were open; it keeps no earlier sample */
	int64_t stopped_at;
};

/* Starts to sample. The file appears in `folder` only with daemon_session_publish(). */
struct daemon_session *daemon_session_new(const struct settings *settings, const char *folder,
					  GError **error);
void daemon_session_free(struct daemon_session *session);
AUTO_DEFINE(daemon_session)

bool daemon_session_publish(struct daemon_session *session, GError **error);

/* Whether it is time for the next file. */
bool daemon_session_is_due(const struct daemon_session *session);

void daemon_session_stop(struct daemon_session *session);

/* Writes all that there is and waits for the disk; with `is_last`, marks the file as complete. */
bool daemon_session_sync(struct daemon_session *session, bool is_last, GError **error);
