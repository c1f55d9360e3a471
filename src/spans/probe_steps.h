/* What probe_points.c needs to know of the processor's instructions. */
#pragma once

#include "symbols/image_file.h"

enum step_kind {
	STEP_PLAIN, /* takes no time, and at most makes room on the stack */
	STEP_OTHER,
	STEP_CALL,
	STEP_JUMP, /* `target` is 0 if it is indirect */
	STEP_RETURN,
};

struct step {
	uint64_t address;
	uint64_t target;
	enum step_kind kind;
	uint8_t growth;	 /* of the stack, in words, if it is plain */
	bool is_refused; /* the kernel puts no probe on it */
};

/* Of struct step. NULL if not all of it is instructions. */
GArray *probe_steps_decode(const uint8_t *bytes, size_t size, uint64_t address);

/* A stub of the PLT, whose neighbours are none of our business. */
bool probe_steps_are_stub(const struct image_file *file, uint64_t address);
