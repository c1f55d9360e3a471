/* All that the listings of one request need, from the query to the source files. */
#pragma once

#include "render/annotate/listing.h"

/* Start with `SCOPED(listings) listings = { 0 }`, and set the lister's layout. */
struct listings {
	struct lister lister;
	struct summary summary;
	GPtrArray *caveats;
	struct annotation *annotation;
	struct assembly *assembly;
};

/* Where the text and the code of listings come from. */
struct listing_origins {
	const struct source_search *search;
	struct binaries *binaries;
	GPtrArray *warnings; /* gets those about source files */
};

bool listings_init(struct listings *listings, struct query *query,
		   struct annotation_request request, const struct listing_origins *origins,
		   GError **error);
void listings_deinit(struct listings *listings);
