/*
 * The recording of one file. Each has events, tables and caches of its own: so a file stands alone,
 * memory stays level, and a change of settings that fails leaves the running stint untouched.
 */
#pragma once

#include "daemon/settings.h"

struct stint {
	struct settings settings;
	struct plan plan;
	char *name; /* of the file */
	struct recording *recording;
	struct engine *engine; /* NULL once it has stopped */
	char *caveat;	       /* or NULL */
	int64_t stopped_at;
};

/* Starts to sample. The file appears in `folder` only with stint_publish(). */
struct stint *stint_new(const struct settings *settings, const char *folder, GError **error);
void stint_free(struct stint *stint);
AUTO_DEFINE(stint)

bool stint_publish(struct stint *stint, GError **error);

/* Whether it is time for the next file. */
bool stint_is_due(const struct stint *stint);

void stint_stop(struct stint *stint);

/* Writes all that there is and waits for the disk; with `is_last`, marks the file as complete. */
bool stint_sync(struct stint *stint, bool is_last, GError **error);
