/*
 * The machine code of a profile's images: from the profile where it was kept, otherwise from a file
 * that is known to be the one that ran. Such a file also names what the profile has no location
 * for.
 */
#pragma once

#include "profile/profile.h"
#include "symbols/debug_file.h"
#include "symbols/source_frame.h"

#define BINARIES_MAX_FUNCTION_SIZE (16 << 20)

struct binaries;

/* `written_ns` is when the profile was written, since the Unix epoch; 0 if that is unknown. */
struct binaries *binaries_new(const struct profile *profile, const struct debug_search *search,
			      int64_t written_ns);
void binaries_free(struct binaries *binaries);
AUTO_DEFINE(binaries)

/* The very file that ran, with its code. It lasts as long as `binaries`. */
const struct image_file *binaries_file(struct binaries *binaries, uint32_t image, GError **error);

struct function_code {
	uint64_t address;
	GBytes *bytes;
	uint32_t machine; /* one whose instructions can be decoded and formatted */
	bool is_presumed; /* from a file that the profile does not identify, so check that it fits
			   */
};

/* The function around `address`, whose bytes the caller frees. The error is a reason: "it is…". */
bool binaries_find_code(struct binaries *binaries, uint32_t image, uint64_t address,
			struct function_code *code, GError **error);

/* "name" or "name+0x10" for an address in a function; NULL if that is not known. */
char *binaries_name(struct binaries *binaries, uint32_t image, uint64_t address);

/* The innermost frame at an address. All zero without debug information. */
struct source_frame binaries_line(struct binaries *binaries, uint32_t image, uint64_t address,
				  bool *is_inlined);

/* The latest moment at which image `id` can have been built; 0 if that is unknown. */
int64_t binaries_built_ns(struct binaries *binaries, uint32_t id);
