/* The perf records that tell of new mappings, threads, processes and names. */
#pragma once

#include <linux/perf_event.h>

#include "target/recording.h"

/* Makes an event report them, and wake its reader at once: a short program's file may soon be gone.
 */
void sideband_request(struct perf_event_attr *attributes);

void sideband_apply(struct recording *recording, const struct perf_event_header *record,
		    int64_t time);
