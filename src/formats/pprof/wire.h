/*
 * Walks over the top-level fields of a pprof file and unpacks one at a time. Unpacking the file
 * whole would take some ten times its size in memory, and could not say where it is damaged.
 */
#pragma once

#include "formats/import.h"
#include "formats/pprof/pprof.h"

/* The numbers of the fields of pprof.proto's Profile. */
enum pprof_field_number {
	PPROF_SAMPLE_TYPE = 1,
	PPROF_SAMPLE = 2,
	PPROF_MAPPING = 3,
	PPROF_LOCATION = 4,
	PPROF_FUNCTION = 5,
	PPROF_STRING = 6,
	PPROF_DROP_FRAMES = 7,
	PPROF_KEEP_FRAMES = 8,
	PPROF_START = 9,
	PPROF_DURATION = 10,
	PPROF_PERIOD_TYPE = 11,
	PPROF_PERIOD = 12,
	PPROF_COMMENT = 13,
	PPROF_DEFAULT_SAMPLE_TYPE = 14,
	PPROF_DOCUMENTATION = 15,
};

struct pprof_field {
	uint64_t number;
	uint64_t value;	   /* of a varint */
	struct span bytes; /* of any other */
	bool delimited;
};

bool pprof_take_varint(struct span *bytes, uint64_t *value);

/* Removes a field. Returns false if it is cut short, or cannot be what its number says. */
bool pprof_take_field(struct span *bytes, struct pprof_field *field);

/* The memory of the one message that is unpacked at a time. */
struct pprof_arena {
	uint8_t *memory;
	size_t size;
	size_t used;
	bool exhausted;
};

void pprof_arena_deinit(struct pprof_arena *arena);

/* The message, valid until the next is unpacked, or NULL after failing. */
void *pprof_unpack(struct import *import, struct pprof_arena *arena,
		   const ProtobufCMessageDescriptor *type, struct span bytes);
