#include "runtimes/python/machine_code.h"

#include "unwind/architecture.h"

#define MAX_ALLOCATOR_INSTRUCTIONS 24

const uint16_t python_tid_offsets[] = { 208, 32, 56 };

/* Compilers keep a function in one piece here, since a conditional branch reaches only 1 MiB. */
struct python_range python_find_cold_part(const struct image_file *file,
					  struct python_range function)
{
	return (struct python_range){ 0 };
}

static int64_t signed_field(uint32_t instruction, unsigned lowest, unsigned width)
{
	return (int32_t)(instruction << (32 - lowest - width)) >> (32 - width);
}

/* Follows the addresses that are built in registers. Returns that of a word that is loaded, or 0.
 */
static uint64_t follow(uint32_t instruction, uint64_t pc, uint64_t addresses[32], uint64_t runtime)
{
	uint64_t *result = &addresses[instruction & 31], base = addresses[instruction >> 5 & 31];
	uint64_t immediate = instruction >> 10 & 0xfff;
	if ((instruction & 0x9f000000) == 0x90000000) { /* adrp */
		int64_t pages = signed_field(instruction, 5, 19) * 4 + (instruction >> 29 & 3);
		*result = (pc & -4096) + (uint64_t)pages * 4096;
	} else if ((instruction & 0xff800000) == 0x91000000) { /* add of a constant */
		*result = base ? base + (immediate << 12 * (instruction >> 22 & 1)) : 0;
	} else if ((instruction & 0xffc00000) == 0xf9400000) { /* ldr of a word */
		/* A library loads the address of _PyRuntime first. */
		*result = runtime;
		return base ? base + immediate * WORD_SIZE : 0;
	}
	return 0;
}

uint64_t python_find_allocator(const struct image_file *file, struct python_range function,
			       uint64_t runtime)
{
	uint32_t code[MAX_ALLOCATOR_INSTRUCTIONS];
	size_t size = image_file_read(file, function.start, code,
				      MIN(function.end - function.start, sizeof(code)));
	uint64_t addresses[32] = { 0 };
	uint64_t first = 0, guess = 0;
	for (size_t i = 0; i < size / sizeof(*code); i++) {
		uint64_t variable =
			follow(code[i], function.start + i * sizeof(*code), addresses, runtime);
		if (!variable || !python_may_be_allocator(variable, runtime))
			continue;
		if (first && MAX(first, variable) - MIN(first, variable) == PYTHON_FREE_OFFSET)
			return MIN(first, variable);
		if (first)
			continue;
		/* Where the usual allocator is inlined, the other field may be read far away. */
		first = variable;
		guess = variable - ((code[i] & 31) == REGISTER_X0 ? 0 : PYTHON_FREE_OFFSET);
	}
	return guess;
}
