/*
 * Locations and stacks as the rows of a store, where they are known by a hash of their content.
 * A location there is a line of source. Its address is left out, since costs by instruction are
 * several times as many and no longer add up after a rebuild.
 */
#pragma once

#include <string.h>

#include "profile/profile.h"
#include "unwind/cursor.h"

/* Stored numbers. */
enum trace_kind {
	TRACE_SAMPLES,
	TRACE_ARC, /* the stack is a caller and a callee, as for the next */
	TRACE_RECURSIVE_ARC,
	TRACE_CONTEXT,
	TRACE_KIND_COUNT
};

#define TRACE_RUN_FLAGS (RUN_ARCS_ONLY | RUN_HAS_CONTEXTS)

/* A stack, with all else that keeps costs apart within a store's sums. */
struct trace {
	uint64_t hash;
	/* not in the key */
	const char *process;
	const char *thread;
	uint32_t stack;
	uint32_t labels; /* of the samples, such as an allocation's size */
	uint8_t kind;
	uint8_t run_flags;
};

/* Hashes are stored, so these two must never change. */
uint64_t hash_bytes(const void *bytes, size_t size);
uint64_t hash_join(uint64_t left, uint64_t right);

static inline uint64_t hash_text(const char *text)
{
	return hash_bytes(text, strlen(text));
}

/* The hashes of a profile's rows, by id. Those of row 0 are 0. */
struct hashes {
	uint64_t *locations;
	uint64_t *stacks;
	uint64_t *labels;
};

void hashes_init(struct hashes *hashes, const struct profile *profile);
void hashes_deinit(struct hashes *hashes);

/* Rows of the tables `locations` and `stacks`. */
void location_put(GByteArray *out, const struct profile *profile, uint32_t location);
void trace_put(GByteArray *out, const struct trace *trace, const struct profile *profile,
	       const struct hashes *hashes);

/* Reads a row of `locations` after its hash, and returns its id in `profile`. */
uint32_t location_take(struct cursor *row, struct profile *profile);

/* Reads a row of `stacks`. In place of its stack it returns a cursor over the locations' hashes. */
struct cursor trace_take(struct cursor *row, struct profile *profile, struct trace *trace);
