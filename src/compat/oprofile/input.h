/* The sessions that a specification names, as one profile, and which of its samples are meant. */
#pragma once

#include "compat/oprofile/session.h"
#include "compat/oprofile/specification.h"
#include "profile/samples.h"
#include "symbols/debug_file.h"

/* The flags that all four readers have. */
struct op_reading {
	const char *directory;
	const char *image_paths;
	const char *root;
	bool excludes_dependents;
	bool folds_interpreters; /* no flag: for a reader that needs no addresses */
};

#define OP_READING_FLAGS(reading)                                               \
	{ "-x",	       "--exclude-dependent",                                   \
	  FLAG_SWITCH, &(reading).excludes_dependents,                          \
	  NULL,	       "Leave out an application's libraries and the kernel" }, \
		{ "-p",	     "--image-path",                                    \
		  FLAG_TEXT, &(reading).image_paths,                            \
		  "LIST",    "Look for binaries in these folders too" },        \
		{ "-R",	     "--root",                                          \
		  FLAG_TEXT, &(reading).root,                                   \
		  "DIR",     "Look for binaries below this root too" },         \
		OP_SESSION_FLAG(NULL, &(reading).directory), OP_VERBOSE_FLAG

/* What one metric of one run is. */
struct op_event {
	const char *name; /* ours, from the profile's strings; NULL if it is not meant */
	int64_t count;	  /* for each sample; 0 if that varied */
};

struct op_input {
	const struct op_reading *reading;
	struct op_specification specification;
	char *words; /* the specification as typed, for messages */
	char *directory;
	char *processor;
	GPtrArray *files;
	struct profile *profile;
	struct debug_search search;
	struct op_event *events;   /* by run and metric */
	struct op_setup *setups;   /* by run */
	const char **applications; /* by process */
	const char **image_paths;  /* by image */
	struct table verdicts;
};

/* Says what is wrong but not fatal. */
struct op_input *op_input_new(const struct op_reading *reading, char *const *words, GError **error);
void op_input_free(struct op_input *input);
AUTO_DEFINE(op_input)

static inline const struct op_event *op_input_event(const struct op_input *input, uint32_t run,
						    uint32_t metric)
{
	return &input->events[(size_t)run * profile_count(input->profile, PROFILE_METRICS) +
			      metric];
}

/* NULL unless the file at `path` is the one that was profiled. */
struct image_file *op_input_open_binary(const struct image *image, const char *path);

/* Whether the specification and -x keep the sample, whatever its event. */
bool op_input_keeps(struct op_input *input, const struct sample *sample);

/* Always returns false. */
bool op_input_refuse_empty(const struct op_input *input, GError **error);
