/* Where the calls and jumps in a file's code lead. Addresses are the file's, of any machine. */
#pragma once

#include "symbols/image_file.h"

enum branch_kind {
	BRANCH_NONE,
	BRANCH_DIRECT,
	BRANCH_THROUGH_SLOT, /* `address` is that of a word that holds the target */
	BRANCH_COMPUTED,
};

struct branch {
	enum branch_kind kind;
	bool is_call;
	uint64_t address;
	uint64_t next; /* the following instruction; only branches_outward() gives it */
};

struct branch branches_call_before(const struct image_file *file, uint64_t return_address);

/* Whether the code there ends a signal's handler, so that it is returned to without a call. */
bool branches_is_signal_return(const struct image_file *file, uint64_t address);

/* Where a linker's stub or veneer at `start` leads, if there is one. */
struct branch branches_of_stub(const struct image_file *file, uint64_t start, size_t *size);

/*
 * The jumps by which code that is entered at `entry` can leave its function, as struct branch.
 * `end` is 0 if the function's bounds are unknown. A stub counts as a function of its own.
 */
GArray *branches_leaving(const struct image_file *file, uint64_t entry, uint64_t start,
			 uint64_t end);

/* The calls and jumps that may lead out of some code, as struct branch. */
GArray *branches_outward(const struct image_file *file, uint64_t start, uint64_t end);

/* Where the direct calls and jumps of some code lead, if that is outside it, as uint64_t. */
GArray *branches_direct(const struct image_file *file, uint64_t start, uint64_t end);
