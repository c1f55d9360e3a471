/*
 * A thread's counters at a moment, or sums and differences of such: an array of struct reading in
 * the order of their places, without zeros. The thread's totals are among them, at their places in
 * struct area.
 */
#pragma once

#include <glib.h>
#include <stddef.h>

#include "injected/translator/layout.h"
#include "link/pools.h"

GArray *readings_new(void);

/*
 * From the memory of a thread's area. Calls that have not returned have their cost so far. The
 * thread may run meanwhile: a reading then lacks at most what happened during the call.
 */
GArray *readings_of_area(const struct pool_part *area, unsigned event_slots);

/* Adds `other` times `sign` to `*sum`. */
void readings_add(GArray **sum, const GArray *other, int sign);
void readings_negate(GArray *readings);

int64_t readings_total(const GArray *readings);
int64_t readings_at(const GArray *readings, uint32_t place);

/* Parts of an area. The frames are a struct frame_state each, from the outermost. */
struct area readings_header(const struct pool_part *area);
GArray *readings_frames(const struct pool_part *area, const struct area *header);
