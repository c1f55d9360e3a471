/* The perf capture: the kernel itself copies the registers and the top of the stack. */
#pragma once

#include "record/captured_sample.h"
#include "record/perf_events.h"

/* Makes `events` deliver such samples. `ring_size` may be 0. */
void capture_perf_request(struct perf_events *events, int frequency, size_t ring_size);

/* `piece` is storage for the sample to point to. */
void capture_perf_parse(const struct perf_ring *ring, struct stack_piece *piece,
			struct captured_sample *sample);

/* For a PERF_RECORD_THROTTLE. An idle CPU has no ticks, so it gets one at any rate. */
bool capture_perf_throttled_idleness(const struct perf_ring *ring);
