/* Continuous recording into a folder, steered through the socket in it. */
#pragma once

#include "daemon/forwarder.h"
#include "daemon/session.h"
#include "daemon/socket.h"
#include "daemon/store.h"

struct daemon_totals {
	uint64_t samples;
	int64_t lost;
	int64_t time; /* spent recording */
};

struct daemon {
	struct settings settings;
	struct store store;
	struct forwarder *forwarder;
	struct daemon_session *session; /* NULL while it does not record */
	GPtrArray *closing; /* sessions that have stopped, and wait for their last names */
	bool should_record;
	char *trouble;		    /* why it does not although it should; or NULL */
	struct daemon_totals ended; /* of earlier sessions, since the last change or reset */
	int64_t started_at;
	int64_t cpu_time_at_start;
	int64_t retry_at;
	int64_t prune_at;
	struct daemon_socket control;
	int signals;
	bool is_leaving;
	void (*say)(const char *line);
};

/* `say` gets the important lines of the log too. */
struct daemon *daemon_new(const struct settings *settings, bool should_record,
			  void (*say)(const char *line), GError **error);
void daemon_free(struct daemon *daemon);
AUTO_DEFINE(daemon)

/* Returns true on SIGHUP, to be called again, and false when it is told to end. */
bool daemon_run(struct daemon *daemon);

/* Changes all at once, or nothing. */
bool daemon_configure(struct daemon *daemon, const struct settings *settings, GError **error);

void daemon_say(const struct daemon *daemon, const char *format, ...) G_GNUC_PRINTF(2, 3);
