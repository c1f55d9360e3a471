/*
 * What naming needs to know of a processor's instructions. A file may be for another machine than
 * this one, so every build has all sets, and the file's header chooses.
 */
#pragma once

#include "symbols/branches.h"
#include "unwind/cursor.h"

#define INSTRUCTION_SET_MAX_CALL_SIZE 7 /* without prefixes */
#define INSTRUCTION_SET_MAX_STUB_SIZE 24

struct instruction_set {
	/* Steps over the instruction at `address`, and gives BRANCH_NONE if it is no call or jump.
	 */
	struct branch (*take_branch)(struct cursor *code, uint64_t address);
	/* The call that ends with these bytes. */
	struct branch (*call_before)(const uint8_t before[INSTRUCTION_SET_MAX_CALL_SIZE],
				     uint64_t return_address);
	/*
	 * Where code that a linker made leads: a stub jumps through a slot, and a veneer directly.
	 * `*size` includes any padding that may follow.
	 */
	struct branch (*read_stub)(struct cursor code, uint64_t address, size_t *size);
	size_t veneer_alignment;      /* 0 if calls reach far enough without veneers */
	uint32_t relative_relocation; /* the type that only adds the image's base */
	const char *signal_return;    /* the code that asks the kernel to end a handler */
	size_t signal_return_size;
};

extern const struct instruction_set instruction_set_x86_64, instruction_set_aarch64;

/* NULL for a 32-bit processor or any other. */
static inline const struct instruction_set *instruction_set_of(const struct image_file *file)
{
	return file->machine == EM_X86_64    ? &instruction_set_x86_64
	       : file->machine == EM_AARCH64 ? &instruction_set_aarch64
					     : NULL;
}
