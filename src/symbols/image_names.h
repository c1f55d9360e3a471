/*
 * Names the addresses of one image, in two stages. The quick one uses what the image itself has;
 * the full one also finds debug files and reads DWARF, which can take seconds. One thread may run
 * each stage, and the full stage of an address comes after its quick one.
 */
#pragma once

#include "profile/profile.h"
#include "symbols/debug_file.h"
#include "symbols/frame_table.h"
#include "symbols/source_frame.h"

enum naming_stage {
	NAMING_QUICK,
	NAMING_FULL,
	NAMING_STAGE_COUNT
};

/* The result for one address. */
struct naming {
	uint64_t start; /* the bounds of the function around it; equal if they are unknown */
	uint64_t end;
	uint64_t same_until; /* the addresses from the one asked for up to this have the same result
			      */
	uint32_t first_frame; /* in an array of source_frames, where the outermost comes first */
	uint32_t frame_count;
};

struct image_names;

/* `search` must outlast the result; for `root`, see debug_file.h. */
struct image_names *image_names_new(struct image_file *file, struct frame_table *frame_table,
				    const struct debug_search *search, const char *root);
struct image_names *image_names_ref(struct image_names *names);
void image_names_free(struct image_names *names);

/* For the thread that hands out the work. Returns whether this is the first for the image. */
bool image_names_note_request(struct image_names *names);
AUTO_DEFINE(image_names)

/* Appends at least one frame to `frames`. Their text lasts as long as `names`. */
struct naming image_names_find(struct image_names *names, enum naming_stage stage, uint64_t address,
			       GArray *frames);

/* Enters a result into a profile and returns its innermost frame. */
uint32_t naming_add_to_profile(const struct naming *naming, const GArray *frames, uint32_t image,
			       struct profile *profile);
