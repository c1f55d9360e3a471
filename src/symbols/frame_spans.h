/*
 * The source frames of spans of addresses, in the compact form that the cache keeps. They are
 * searched as they are stored, so loading costs little more than reading.
 *
 * The content is a header, a sorted index of blocks, the blocks, and their text. A block has a few
 * spans that follow each other without a gap. Each gives its length, its number of frames, how many
 * of the outer ones are as in the span before, and for the others the fields that differ.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "os/cleanup.h"
#include "symbols/source_frame.h"

struct frame_spans;

/* `stored` is untrusted. If it is NULL or malformed, there are no spans. */
struct frame_spans *frame_spans_new(GBytes *stored);
void frame_spans_free(struct frame_spans *spans);
AUTO_DEFINE(frame_spans)

/*
 * Appends the frames of `address`, and returns the end of its span; 0 if no stored span has it. The
 * text lasts as long as `spans`.
 */
uint64_t frame_spans_find(struct frame_spans *spans, uint64_t address, GArray *frames);

/* Whether the stored spans leave out no address. */
bool frame_spans_are_complete(const struct frame_spans *spans);

/* Adds a span, which only frame_spans_encode() sees. The frames' text must last until then. */
void frame_spans_add(struct frame_spans *spans, uint64_t start, uint64_t end, const GArray *frames);

/* Leaves all spans so far out of what frame_spans_encode() will give. */
void frame_spans_start_over(struct frame_spans *spans);

/* The stored and the added spans. NULL if none were added. */
GBytes *frame_spans_encode(struct frame_spans *spans);
