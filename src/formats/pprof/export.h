/* A part of a profile as a bare pprof file, for a server that has limits. */
#pragma once

#include "profile/profile.h"

struct pprof_column {
	const char *name;
	const char *unit;
	size_t index; /* among a sample's values */
};

struct pprof_sample {
	uint32_t stack;
	const int64_t *values;
};

struct pprof_excerpt {
	const struct pprof_column *columns;
	size_t column_count;
	const char *period_type;
	const char *period_unit;
	int64_t period;
	int64_t start_ns;
	int64_t duration_ns;
	size_t max_frames; /* a deeper stack keeps its leaf's end, under the root of cut stacks */
	size_t max_text_length;
};

/* Not compressed, and without labels or comments. Samples with no cost in it are left out. */
GBytes *pprof_encode(struct profile *profile, const struct pprof_excerpt *excerpt,
		     const struct pprof_sample *samples, size_t count);

/* pprof's word for one of our units. */
const char *pprof_unit(const char *unit);
