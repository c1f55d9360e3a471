/* A small profile made from a seed, with a row in every table, and its samples in the clear. */
#pragma once

#include "profile/samples.h"

#define RANDOM_METRICS 4 /* one for each rule: metric N + 1 has rule N */
#define RANDOM_DURATION 50

struct plain_sample {
	struct sample sample;
	int64_t values[RANDOM_METRICS];
};

struct random_profile {
	GRand *random;
	struct profile *profile;
	GArray *samples;       /* of struct plain_sample */
	uint32_t script_image; /* or 0 */
};

void random_profile_init(struct random_profile *made, uint32_t seed);
void random_profile_deinit(struct random_profile *made);

/* Before it grows. Half of the first image is then an interpreter, and some frames are scripts. */
void random_profile_add_interpreter(struct random_profile *made);

/* Adds rows to every table, changes some, and adds `count` samples. */
void random_profile_grow(struct random_profile *made, size_t count);

uint32_t random_below(struct random_profile *made, uint32_t limit);

/* The id of any row of the table. */
uint32_t random_row(struct random_profile *made, enum profile_table table);
