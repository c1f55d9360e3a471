/* The objects whose cache lines threads fight over, for the top of a report on `count --sharing`.
 */
#pragma once

#include "query/origins.h"
#include "query/query.h"

/* The accesses of one thread from one source line to one part of an object. */
struct sharing_side {
	struct origin_frame place;
	const char *field;
	int64_t offset, size;
	uint32_t object;
	uint32_t thread;
	/* not in the key */
	int64_t reads, writes;
	bool is_own; /* the code is the user's */
};

struct sharing_finding {
	uint32_t object; /* the first on the lines; the sides may have others */
	bool is_true;
	bool spans_blocks;
	int64_t accesses;
	GArray *sides; /* own code first, and then by accesses */
};

struct sharing_summary {
	const struct profile *profile;
	struct origins *origins;
	GArray *findings; /* those of false sharing first, and each kind by its accesses */
	int64_t false_accesses, true_accesses;
	bool is_wanted_whole; /* else text has only the first few findings and sides */
};

/* NULL for a profile that has not looked for sharing. */
struct sharing_summary *sharing_summary_new(const struct query *query, bool is_wanted_whole);
void sharing_summary_free(struct sharing_summary *summary);
AUTO_DEFINE(sharing_summary)

/* Where a block or a mapping was allocated: at most one struct origin. The caller frees it. */
GArray *sharing_summary_origin(const struct sharing_summary *summary, uint32_t object);
