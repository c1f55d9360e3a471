/*
 * How a profile holds a reading of what a process's resident memory consists of: as points of one
 * moment, with a series for each part. Every reading has a point of the total. Empty parts have
 * none.
 */
#pragma once

enum resident_part {
	RESIDENT_LIVE,	   /* the requested bytes of live blocks */
	RESIDENT_OVERHEAD, /* the allocator's headers and rounding around them */
	RESIDENT_KEPT,	   /* the rest of the allocator's memory */
	RESIDENT_OLDER,	   /* may hold blocks from before the fork or the attaching */
	RESIDENT_ANONYMOUS,
	RESIDENT_STACKS,
	RESIDENT_FILES,
	RESIDENT_SHARED,
	RESIDENT_TALLY,
	RESIDENT_PART_COUNT,
	/* Figures that are no parts. */
	RESIDENT_TOTAL = RESIDENT_PART_COUNT, /* the kernel's, with Tally's tables */
	RESIDENT_PINNED, /* of RESIDENT_KEPT, what shares a page with live blocks */
	RESIDENT_FIGURE_COUNT
};

#define RESIDENT_SERIES_PREFIX "resident-"

static inline const char *resident_series(enum resident_part part)
{
	static const char *const names[RESIDENT_FIGURE_COUNT] = {
		[RESIDENT_LIVE] = RESIDENT_SERIES_PREFIX "live",
		[RESIDENT_OVERHEAD] = RESIDENT_SERIES_PREFIX "overhead",
		[RESIDENT_KEPT] = RESIDENT_SERIES_PREFIX "kept",
		[RESIDENT_OLDER] = RESIDENT_SERIES_PREFIX "older",
		[RESIDENT_ANONYMOUS] = RESIDENT_SERIES_PREFIX "anonymous",
		[RESIDENT_STACKS] = RESIDENT_SERIES_PREFIX "stacks",
		[RESIDENT_FILES] = RESIDENT_SERIES_PREFIX "files",
		[RESIDENT_SHARED] = RESIDENT_SERIES_PREFIX "shared",
		[RESIDENT_TALLY] = RESIDENT_SERIES_PREFIX "tally",
		[RESIDENT_TOTAL] = RESIDENT_SERIES_PREFIX "total",
		[RESIDENT_PINNED] = RESIDENT_SERIES_PREFIX "pinned",
	};
	return names[part];
}

/* The series without its prefix. */
static inline const char *resident_name(enum resident_part part)
{
	return resident_series(part) + sizeof(RESIDENT_SERIES_PREFIX) - 1;
}
