/*
 * A way through code that is followed without being run. Each register holds a symbolic value,
 * which is told in terms of the registers and the stack as they were where the path began. So a
 * path that reaches a return shows where the caller's registers were at its start, and one that
 * began at a function's start shows where they are at its end.
 */
#pragma once

#include "symbols/image_file.h"
#include "unwind/architecture.h"
#include "unwind/cursor.h"

#define PATH_MAX_STORES 32
#define PATH_MAX_CASES 512
#define PATH_MAX_FUNCTION_SIZE (256 << 10)

/* Bases that are no register. */
enum {
	BASE_UNKNOWN = REGISTER_COUNT,
	BASE_ZERO,
};

/* The first value of the register `base`, plus an offset. */
struct path_value {
	int64_t offset;
	uint8_t base;
	bool is_loaded; /* it is instead what the stack first held at that address */
};

#define PATH_UNKNOWN ((struct path_value){ .base = BASE_UNKNOWN })

struct path_store {
	struct path_value slot;
	struct path_value value;
};

struct path {
	uint64_t address;
	struct path_value registers[REGISTER_COUNT];
	struct path_store stores[PATH_MAX_STORES];
	unsigned store_count;
	struct path_value sp_at_call; /* the highest at which it passed a call */
	bool may_have_run_on;	      /* it met padding or a prologue, as at a function's start */
	/* What the instructions before a switch's jump have told. */
	uint64_t table;
	uint64_t last_case;
	uint64_t first_case_address;
	uint8_t case_entry_size;
};

static inline struct path_value path_value_plus(struct path_value value, int64_t addend)
{
	if (value.base == BASE_UNKNOWN || (value.is_loaded && addend))
		return PATH_UNKNOWN;
	value.offset = (int64_t)((uint64_t)value.offset + (uint64_t)addend);
	return value;
}

static inline bool path_value_is_on(struct path_value value, unsigned base)
{
	return value.base == base && !value.is_loaded;
}

/* Whether it is what that register first held. */
static inline bool path_value_is_first(struct path_value value, unsigned number)
{
	return path_value_is_on(value, number) && !value.offset;
}

/* An address in the stack, near enough for its offset to be safe in any sum. */
static inline bool path_value_is_slot(struct path_value value)
{
	return (path_value_is_on(value, REGISTER_SP) || path_value_is_on(value, REGISTER_FP)) &&
	       value.offset > INT32_MIN / 2 && value.offset < INT32_MAX / 2;
}

void path_store(struct path *path, struct path_value slot, struct path_value value);
struct path_value path_load(const struct path *path, struct path_value slot);

/* Where the path has put the first value of a register; unknown if nowhere. */
struct path_value path_find_saved(const struct path *path, unsigned number);

/* What follows may be another function's code, as after a call that never returns. */
void path_note_doubt(struct path *path);
void path_pass_call(struct path *path);

/* All paths from one address. Each instruction is followed once, so a search ends on any code. */
struct path_search {
	const struct image_file *file;
	uint8_t code[4096];
	uint64_t code_start;
	size_t code_size;
	GHashTable *visited;
	unsigned instruction_count;
	GArray *pending; /* of paths */
};

struct path_search *path_search_new(const struct image_file *file);
void path_search_free(struct path_search *search);
AUTO_DEFINE(path_search)

/* Forgets the earlier paths, but not how many instructions they took. */
void path_search_start(struct path_search *search, uint64_t address, struct path *first);

/* Fails if such a path has been at its address before, or the search has gone on for too long. */
bool path_search_visit(struct path_search *search, const struct path *path);

/* Keeps a copy of the path that goes on at `destination`. */
void path_search_fork(struct path_search *search, const struct path *path, uint64_t destination);

/* The same for a case of a switch. Fails if that is too far away to be one. */
bool path_search_fork_case(struct path_search *search, const struct path *path,
			   uint64_t destination);

bool path_search_take_fork(struct path_search *search, struct path *path);

/* The code at `address`, with at least a whole instruction unless the segment ends. */
struct cursor path_search_code(struct path_search *search, uint64_t address);
