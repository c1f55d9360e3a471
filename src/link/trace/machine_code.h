/*
 * The few instructions that the recorder writes into a target. The processor's own header adds its
 * own kinds, with CODE_ALIGNMENT, PATCH_JUMP_SIZE and CODE_REACH: a distance that a jump is sure to
 * span, with room to spare for what the instructions near its ends refer to.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "unwind/code.h"

#define CODE_MAX_SIZE 512
/* What we leave alone below a stack pointer. On AArch64 only Go keeps something there. */
#define CODE_RED_ZONE 128

struct machine_code {
	uint64_t address; /* of its first byte in the target, if anything depends on that */
	size_t size;
	bool has_failed; /* it is too long, or an address is out of reach */
	uint8_t bytes[CODE_MAX_SIZE];
};

static inline uint64_t code_here(const struct machine_code *code)
{
	return code->address + code->size;
}

static inline void code_add(struct machine_code *code, const void *bytes, size_t size)
{
	if (size > sizeof(code->bytes) - code->size) {
		code->has_failed = true;
		return;
	}
	__builtin_memcpy(code->bytes + code->size, bytes, size);
	code->size += size;
}

/* Returns its address. */
static inline uint64_t code_add_word(struct machine_code *code, uint64_t word)
{
	uint64_t address = code_here(code);
	code_add(code, &word, sizeof(word));
	return address;
}

void code_jump(struct machine_code *code, uint64_t target);

#if defined(__x86_64__)
#include "link/trace/code_x86_64.h"
#elif defined(__aarch64__)
#include "link/trace/code_aarch64.h"
#endif
