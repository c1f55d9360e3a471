/*
 * Programs use the same few thousand forms of instruction again and again, and the decoder is most
 * of a translation's cost. So what it has said of each is kept.
 *
 * A form is the bytes that come before an instruction's displacement and immediate operands. The
 * decoder reads from left to right, so no form is the start of another. All of this needs the lock.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define FORM_MAX_SIZE 7

/* Those of a struct instruction, and what the instruction means for its trace. */
struct form {
	uint64_t length : 4;
	uint64_t kind : 4;
	uint64_t detail : 4;
	uint64_t is_indirect : 1;
	uint64_t is_relative_to_rip : 1;
	uint64_t has_short_addresses : 1;
	uint64_t uses_fs : 1;
	uint64_t modrm_at : 4;
	uint64_t extension_at : 4;
	uint64_t extension_is_inverted : 1;
	uint64_t free_register : 4;
	uint64_t distance_size : 3; /* of a direct transfer's, which are its last bytes */
	uint64_t traps : 1;
	uint64_t may_read_flags : 1;
	uint64_t overwrites_flags : 1;
	uint64_t moves_stack : 1;
	uint64_t keeps_return : 1;
};

void forms_start(void);

/* `bytes` has a word at least. The length is 0 if the form is new. */
struct form forms_find(const uint8_t *bytes);

void forms_add(const uint8_t *bytes, size_t size, struct form form);
