/* The facts that open the report of a heap profile. They obey the query's filter. */
#pragma once

#include "query/origins.h"
#include "query/query.h"
#include "query/resident.h"

struct process_peak {
	uint32_t process;
	int64_t bytes;
	/* These two are known only for the heap itself. */
	int64_t untouched;
	int64_t time; /* -1 if unknown */
};

struct heap_figure {
	int64_t total;	 /* of a peak, the highest of any process: peaks are not simultaneous */
	GArray *peaks;	 /* of struct process_peak, highest first; NULL unless it is a peak */
	GArray *origins; /* of struct origin, behind `total`; NULL for lesser metrics */
};

struct size_class {
	int64_t least;
	int64_t most;
	int64_t count;
	int64_t bytes;
};

struct heap_summary {
	const struct query *query;
	struct heap_figure *figures; /* by metric */
	uint32_t processes;	     /* that allocated */
	GArray *sizes;		     /* of struct size_class, smallest first, none empty */
	/* The timeline is that of the process with the highest peak. */
	uint32_t process;
	GArray *heap_points; /* of struct point, in order of time */
	GArray *rss_points;
	GArray *resident;	  /* as from resident_list() */
	bool is_allocator_hidden; /* so that the mappings say more than the allocations */
};

/* NULL unless the query is for the allocated bytes of a heap profile. */
struct heap_summary *heap_summary_new(const struct query *query);
void heap_summary_free(struct heap_summary *summary);
AUTO_DEFINE(heap_summary)

/* All zero if the profile lacks that metric. */
static inline const struct heap_figure *heap_summary_figure(const struct heap_summary *summary,
							    const char *metric)
{
	return &summary->figures[profile_find_metric(summary->query->profile, metric)];
}
