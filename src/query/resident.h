/* What each process's resident memory consisted of, from the readings in a heap profile. */
#pragma once

#include "profile/resident.h"
#include "query/query.h"

struct resident_reading {
	uint32_t process;
	int64_t time;
	int64_t bytes[RESIDENT_FIGURE_COUNT];
};

struct process_resident {
	uint32_t process;
	struct resident_reading last;	 /* up to the end of the query's range */
	struct resident_reading highest; /* within that range */
};

/* Without Tally's own. */
static inline int64_t resident_reading_size(const struct resident_reading *reading)
{
	return MAX(reading->bytes[RESIDENT_TOTAL] - reading->bytes[RESIDENT_TALLY], 0);
}

/* Every struct resident_reading of the processes that the query keeps, by process and time. */
GArray *resident_readings(const struct query *query);

/* A struct process_resident for each process that the query keeps, the largest at its highest
 * first. */
GArray *resident_list(const struct query *query);

/* Whether the highest reading tells something that the last does not. */
bool resident_was_much_higher(const struct process_resident *resident);

/* For people: "thread stacks". */
const char *resident_describe_part(enum resident_part part);
