/* The instructions of the functions to annotate, each with its cost. */
#pragma once

#include "query/annotate/annotation.h"
#include "query/annotate/binaries.h"
#include "query/annotate/loops.h"

/* What the profile knows about one instruction. */
struct instruction_site {
	uint32_t index; /* of the instruction */
	uint32_t location;
	const struct place_cost *cost;
	int64_t taken; /* how often a conditional branch was; 0 if unknown */
};

/* One stretch of a function: it may have a cold part and clones, or be in several builds. */
struct code_piece {
	uint32_t image;
	struct function_code code; /* no bytes if there is `trouble` */
	char *trouble;		   /* why there is no code; instructions then are bare addresses */
	GArray *instructions;
	GArray *loops;
	GArray *sites; /* in the order of their instructions */
	int64_t self;
};

struct assembly {
	GPtrArray *pieces; /* by subject: an array of struct code_piece, costliest first */
	struct place_costs *costs;
};

/* `annotation` must be of SUBJECT_CODE. */
struct assembly *assembly_new(const struct annotation *annotation, struct binaries *binaries);
void assembly_free(struct assembly *assembly);
AUTO_DEFINE(assembly)

bool assembly_has_addresses(const struct profile *profile);
