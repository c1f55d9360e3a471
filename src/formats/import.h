/*
 * What the importers of foreign formats share: limits, a reader of lines, errors that
 * name the place, sums that refuse to overflow, and shortcuts for building a profile of one run.
 */
#pragma once

#include "profile/samples.h"
#include "text/span.h"

#define IMPORT_MAX_DEPTH 1000000
#define IMPORT_MAX_NAME (1 << 20)

/* The lowest of any machine: that of AArch64 with addresses of 52 bits. */
#define IMPORT_KERNEL_START UINT64_C(0xfff0000000000000)

/* A row of a table that maps a key, such as an id in the input, to an id of ours. */
struct import_entry {
	uint64_t key;
	const char *name; /* a profile_string() */
	uint32_t id;
};

/* Tables whose key is `key` alone, and `key` with `name`. */
void import_map_init(struct table *map);
void import_named_map_init(struct table *map);

/* The entry for the key, with id 0 if it is new. It is valid until the next one is added. */
struct import_entry *import_map_at(struct table *map, uint64_t key, const char *name);

/* The entry for the key, or one that is all zero. */
const struct import_entry *import_map_find(struct table *map, uint64_t key);

struct import {
	struct profile *profile;
	uint32_t run;
	const char *name; /* of the input, for messages */
	GError **error;
	struct span rest;			 /* what is still to be read */
	const char *place;			 /* "line" or "byte" */
	size_t position;			 /* of the line or byte being read */
	GString *scratch;			 /* for import_text() */
	GHashTable *demangled;			 /* from a symbol to its name */
	struct table images, processes, threads; /* of struct import_entry */
	/* The sums of the values' magnitudes. While they fit, so does any sum that a report makes.
	 */
	int64_t magnitudes[PROFILE_MAX_METRICS];
};

/* Starts a profile with one run, whose engine is `format`. */
struct import import_begin(GBytes *content, const char *name, const char *format, GError **error);
void import_deinit(struct import *import);

/* Makes room in huge pages for about `rows` rows. */
void import_reserve(struct import *import, enum profile_table which, size_t rows);

/* Hands over the finished profile. */
struct profile *import_finish(struct import *import);

/* Sets the error "cannot read NAME: line N: ..." and returns false. */
bool import_fail(struct import *import, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Fails with "expected WHAT, found 'FOUND'". */
bool import_expected(struct import *import, const char *what, struct span found);

/* Moves to the next line that is not blank, and gives it without trailing space. */
bool import_next_line(struct import *import, struct span *line);

/* The profile's copy of `text`, or NULL after failing because it is too long or holds a NUL. */
const char *import_text(struct import *import, struct span text);

/* Both `symbol` and the result are a profile_string(). */
const char *import_demangled(struct import *import, const char *symbol);

/* "memcpy@@GLIBC_2.14" is "memcpy", but "memcpy@plt" stays. */
struct span import_without_version(struct span symbol);

/* Whether only start-up code can be missing above this function of a program. */
bool import_is_entry(struct span symbol, bool outermost);

/* Whether `word` is a decimal number, with or without a sign, a fraction and an exponent. */
bool import_is_decimal(struct span word);

/* The id of the metric, or 0 after failing because there are too many. */
uint32_t import_metric(struct import *import, struct metric metric);

/* The image at `path`, a profile_string(). */
uint32_t import_image(struct import *import, const char *path, enum image_kind kind);

/* Quicker than profile_add(), since no text is copied: `name` must be a profile_string(). */

/* Other formats have no kinds, but Tally's exports keep the name of Python's image. */
enum image_kind import_image_kind(const char *path, enum image_kind presumed);

uint32_t import_function(struct import *import, const char *name, uint32_t image, uint32_t source);
uint32_t import_frame(struct import *import, struct frame frame);
uint32_t import_location(struct import *import, struct location location);

/* The thread `tid` of process `pid`. Each name, a profile_string(), makes a thread of its own. */
uint32_t import_thread(struct import *import, uint32_t pid, uint32_t tid, const char *name);

/* Adds the magnitude of `value` to `*sum`. Returns false if that overflows. */
static inline bool import_add_magnitude(int64_t *sum, int64_t value)
{
	return value < 0 ? !__builtin_sub_overflow(*sum, value, sum)
			 : !__builtin_add_overflow(*sum, value, sum);
}

bool import_fail_overflow(struct import *import, uint32_t metric);

/* Like samples_add(), but fails rather than let a metric's total overflow. */
bool import_sample(struct import *import, const struct sample *sample, const int64_t *values);

/* Fails if a stack of `depth` frames is past the limit. */
bool import_check_depth(struct import *import, uint64_t depth);

/* The stack for a sample that came without any frame. */
uint32_t import_unknown_stack(struct import *import);

void import_note(struct import *import, const char *text);
void import_setting(struct import *import, const char *name, const char *value);

static inline struct run *import_run(struct import *import)
{
	return profile_change(import->profile, PROFILE_RUNS, import->run);
}
