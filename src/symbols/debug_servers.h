/*
 * Gets debug files from the debuginfod servers in DEBUGINFOD_URLS. A server that stays silent is
 * given up, and is then left out for a while, by this process and by the user's later ones.
 */
#pragma once

#include "symbols/image_file.h"

#define DEBUG_SERVERS_REST_MINUTES 10

enum debug_servers_event {
	DEBUG_SERVERS_WAITING, /* now and then, once a request has taken a while */
	DEBUG_SERVERS_DONE,    /* with any request */
	DEBUG_SERVERS_GIVEN_UP,
	DEBUG_SERVERS_LEFT_OUT, /* because an earlier process gave it up */
};

struct debug_servers_progress {
	enum debug_servers_event event;
	const char *servers; /* their hosts, without passwords */
	int64_t received;    /* bytes of the current file */
	int64_t size;	     /* or 0 */
	int timeout;	     /* in seconds */
};

typedef void debug_servers_listener(const struct debug_servers_progress *progress);

/* The hosts that the next request would go to, of which there is one at least. None is asked. */
char *debug_servers_list(GError **error);

/* The file is not checked. `listener` may be NULL, and hears of each silent server once. */
struct image_file *debug_servers_ask(const char *build_id, debug_servers_listener *listener);
