/* The perf records that tell of new mappings, threads, processes and names. */
#pragma once

#include <linux/perf_event.h>

#include "recording/recording.h"

/* Makes an event report them, and wake its reader at once: a short program's file may soon be gone.
 */
void sideband_request(struct perf_event_attr *attributes);

void sideband_apply(struct recording *recording, const struct perf_event_header *record,
		    int64_t time);

/* The start of a record of a fork or an exit. The first field is that of other records too. */
struct life {
	uint32_t pid;
	uint32_t parent_pid;
	uint32_t tid;
	uint32_t parent_tid;
};

struct life sideband_parse_life(const struct perf_event_header *record);
void sideband_parse_mapping(const struct perf_event_header *record, int64_t time,
			    void (*take)(void *context, const struct map_event *event),
			    void *context);
