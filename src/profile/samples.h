/*
 * A profile's samples. They stay in compressed blocks of columns, a few bytes each, and are read by
 * scanning, which decodes one block at a time and only the columns asked for:
 *
 *	AUTO(sample_scan) scan = sample_scan_new(profile);
 *	for (size_t count; (count = sample_scan_next(scan));) {
 *		const int64_t *stacks = sample_scan_column(scan, SAMPLE_STACK);
 *		const int64_t *values = sample_scan_values(scan, metric);
 *		...
 *
 * New samples gather in one open block, which is sealed when it is full, when the profile gains a
 * metric, or when it is scanned or written. A sealed block is the content of a chunk of the file,
 * so writing and loading need not decode it. A block from before a metric was added reads as 0 for
 * it. Samples are in the order in which they were added, which need not be that of their times.
 *
 * Blocks from a file are first checked when they are scanned. An id that a scan gives is always a
 * row of its table, and what is malformed is left out, with a warning in the profile. A scan sees
 * the samples that were there when it was made. Scans may run in several threads, but must be made
 * in one.
 */
#pragma once

#include "profile/profile.h"

/* Stored in files. */
enum sample_column {
	SAMPLE_TIME,
	SAMPLE_STACK,
	SAMPLE_THREAD,
	SAMPLE_CPU,
	SAMPLE_LABELS,
	SAMPLE_FIRST_METRIC,
};

#define SAMPLE_NO_CPU 0
#define SAMPLE_MAX_CPUS 65536

struct sample {
	int64_t time;
	uint32_t stack;
	uint32_t thread;
	uint32_t cpu; /* the CPU's number plus one, or SAMPLE_NO_CPU */
	uint32_t labels;
};

/* `values` has one value for each metric that the profile has now: metric 1 is values[0]. */
void samples_add(struct profile *profile, const struct sample *sample, const int64_t *values);

/* Moves the samples added so far into profile->sample_blocks. Scans and writers do it themselves.
 */
void samples_seal(struct profile *profile);

struct sample_buffer;
void sample_buffer_free(struct sample_buffer *buffer);

struct sample_scan;
struct sample_scan *sample_scan_new(struct profile *profile);
void sample_scan_free(struct sample_scan *scan);
AUTO_DEFINE(sample_scan)

/* Narrows a new scan to one of `parts` stretches. Each may then run in a thread of its own. */
void sample_scan_divide(struct sample_scan *scan, size_t part, size_t parts);

/* Moves to the next block and returns its number of samples, or 0 at the end. */
size_t sample_scan_next(struct sample_scan *scan);

/* A column of the block, valid until the next one. An id that the profile lacks reads as 0. */
const int64_t *sample_scan_column(struct sample_scan *scan, enum sample_column column);
const int64_t *sample_scan_values(struct sample_scan *scan, uint32_t metric);

/* All samples' values of a metric, combined by its rule. */
int64_t samples_total(struct profile *profile, uint32_t metric);

/* Changes each sample's stack, thread or labels from `id` to `new_ids[id]`. */
void samples_replace_ids(struct profile *profile, enum sample_column which,
			 const uint32_t *new_ids);

/* For a profile whose stacks were built anew: moves all costs off those in `old`, and frees that.
 */
void profile_replace_stacks(struct profile *profile, struct table *old, const uint32_t *new_ids);
