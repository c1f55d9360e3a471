/*
 * Finds the process behind a request in the mailbox. It can tell only its pid in its own namespace,
 * and which member it descends from, so the kernel's tree of processes must tell the rest.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

#include "injected/shared/protocol.h"

struct asker_search {
	const struct link_request *request;
	pid_t ancestor;	    /* 0 if it has ended */
	GHashTable *joined; /* by pid */
	bool is_new;	    /* it is not among those */
};

/* Returns 0 if it has gone. Sets `*filter_count` to the number of its seccomp filters. */
pid_t askers_find(const struct asker_search *search, uint32_t *filter_count);
