/* Which URL leads to what. */
#pragma once

#include "viewer/http.h"
#include "viewer/session.h"

/* The first flame graph is worked out while the browser starts and fetches the page. */
struct routes {
	struct viewer_session *session;
	GThread *head_start; /* has the session to itself until it is joined */
	GBytes *first_flame;
	uint32_t first_revision;
};

void routes_init(struct routes *routes, struct viewer_session *session);
void routes_deinit(struct routes *routes);

/* Its context is a struct routes. */
http_handler routes_handle;
