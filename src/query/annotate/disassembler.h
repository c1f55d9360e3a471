/* What disassembly.c needs for one kind of processor. Every build has all of them. */
#pragma once

#include "query/annotate/disassembly.h"

#define MNEMONIC_WIDTH 6

struct disassembler {
	/* Gets ready for format(). NULL if there is nothing to do. */
	bool (*load)(GError **error);
	/* Leaves the instruction as one byte that stops control, if these bytes are none. */
	void (*decode)(const uint8_t *bytes, size_t size, struct instruction *instruction);
	/* NULL for such a byte. */
	char *(*format)(const struct instruction *instruction, const uint8_t *bytes,
			enum assembly_syntax syntax, uint64_t *operand);
};

extern const struct disassembler disassembler_x86_64, disassembler_aarch64;
