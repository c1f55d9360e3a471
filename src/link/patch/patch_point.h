/* A place in an image's code that is to get a patch. All addresses are the image's own. */
#pragma once

#include "injected/agent/patch_layout.h"
#include "link/trace/machine_code.h"
#include "symbols/image_file.h"

#define MAX_MOVED_INSTRUCTIONS 16

struct moved_instruction {
	uint64_t address;
	uint8_t length;
	uint8_t bytes[15];
};

struct patch_point {
	const char *name; /* of the function; NULL for a system call */
	int number;	  /* of the system call; -1 if it may be any */
	struct allocator_shape shape;
	bool is_standard_export; /* so a preloaded library can stand in front of it */
	uint64_t substitute;
	uint64_t usable_size;
	/* What runs in the area instead. The jump overwrites the first of them, and maybe padding.
	 */
	struct moved_instruction moved[MAX_MOVED_INSTRUCTIONS];
	size_t moved_count;
	uint64_t resume; /* where they go on: further into the function, or at the system call */
	uint64_t caller; /* if not 0, the call or jump here is patched, and nothing is moved */
	/* On AArch64, an instruction before the site that signs the return address. */
	uint32_t signing;
	uint8_t overwritten[PATCH_JUMP_SIZE];
};

static inline uint64_t patch_point_site(const struct patch_point *point)
{
	return point->caller ?: point->moved[0].address;
}

/*
 * Fills in how to patch the function at `address`, whose `size` may be 0 if it is unknown. Returns
 * NULL, or why that cannot be done.
 */
const char *patch_point_at_function(const struct image_file *file, uint64_t address, uint64_t size,
				    struct patch_point *point);

/*
 * Where the function at `address` goes if it only arranges arguments and jumps; or 0. `shape` is
 * then changed to hold there.
 */
uint64_t patch_point_follow_thunk(const struct image_file *file, uint64_t address,
				  struct allocator_shape *shape);

/*
 * For a function that has no room for a jump: appends a copy of `point` for each call of it. Fails
 * if it can be reached otherwise too.
 */
bool patch_points_at_calls(const struct image_file *file, uint64_t address,
			   struct patch_point point, GArray *points);

/* Appends a struct patch_point for each system call whose number is plain, or is an argument. */
void patch_points_at_system_calls(const struct image_file *file, GArray *points);

/* A patch as it lies in an area. */
struct patch_code {
	struct machine_code code;
	uint64_t moved_to[MAX_MOVED_INSTRUCTIONS];
};

/* Where things lie in one process. */
struct patch_addresses {
	uint64_t bias;	/* of the image */
	uint64_t table; /* the agent's struct patch_table */
	const uint64_t *handlers;
};

/* Fails if `address` is too far from the image. */
bool patch_point_emit(const struct patch_point *point, const struct patch_addresses *addresses,
		      uint64_t address, struct patch_code *result);

/* The rest is between patch_point.c and the processor's own files. */
#define MAX_ENTRY_SIZE 32
#define MAX_CALL_SITES 1024
#define THUNK_ARGUMENTS 5

/* As patch_point_at_function(). The first `own_size` of the bytes are the function's. */
const char *patch_point_take_entry(const uint8_t *bytes, size_t size, size_t own_size,
				   uint64_t address, struct patch_point *point);

/* Returns whether these calls and jumps are all that leads to `point.resume` from this code. */
bool patch_points_search_code(const uint8_t *code, size_t size, uint64_t address,
			      struct patch_point point, GArray *points);

/* `origins` tell which position each argument came in. Changes all of the positions or none. */
bool patch_point_move_shape(struct allocator_shape *shape, const int origins[THUNK_ARGUMENTS]);
