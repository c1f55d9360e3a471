/* Sends sums to Pyroscope's /ingest, as pprof files within the server's default limits. */
#pragma once

#include "fleet/http.h"
#include "fleet/sums.h"

struct pyroscope {
	const struct address *address;
	struct http *http;
	/* Of uint64_t: the requests that were taken while their file as a whole was not yet. */
	GHashTable *accepted;
};

/* A repeat after a failure goes on where it stopped. Adds the requests that it made to `sent`. */
bool pyroscope_push(struct pyroscope *store, const struct sums *sums, size_t *sent, GError **error);
