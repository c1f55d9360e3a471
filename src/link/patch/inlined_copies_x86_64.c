#include "link/patch/inlined_copies.h"

#include <string.h>

#include "link/patch/instruction_x86_64.h"

#define MAX_INLINED_SIZE 1024

/* An instruction that stores a register in a variable, and so ends in the distance to that. */
struct update {
	uint64_t variable;
	uint8_t opcode;
};

static bool find_update(const struct image_file *file, struct link_range function,
			struct update *update)
{
	uint8_t bytes[MAX_INLINED_SIZE];
	size_t size = function.end - function.start;
	if (size > sizeof(bytes) || image_file_read(file, function.start, bytes, size) != size)
		return false;
	*update = (struct update){ 0 };
	bool has_called = false;
	struct instruction instruction;
	const ZydisDecodedInstruction *decoded = &instruction.decoded;
	for (size_t at = 0;
	     instruction_decode(bytes + at, size - at, function.start + at, &instruction);
	     at += decoded->length) {
		bool leaves = decoded->mnemonic == ZYDIS_MNEMONIC_JMP &&
			      instruction.target - function.start >= size;
		/* What follows the last return only gives up. */
		has_called |= decoded->mnemonic == ZYDIS_MNEMONIC_CALL;
		if (leaves || (has_called && decoded->mnemonic == ZYDIS_MNEMONIC_RET))
			return false;
		const ZydisDecodedOperand *place = &instruction.operands[0];
		if (place->type == ZYDIS_OPERAND_TYPE_MEMORY &&
		    place->mem.base == ZYDIS_REGISTER_RIP &&
		    place->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE && !decoded->raw.imm[0].size)
			*update =
				(struct update){ .variable = function.start + at + decoded->length +
							     decoded->raw.disp.value,
						 .opcode = decoded->opcode };
	}
	return update->variable;
}

static bool is_in_any(const GArray *bodies, uint64_t address)
{
	for (size_t i = 0; i < bodies->len; i++) {
		const struct link_range *body = &g_array_index(bodies, struct link_range, i);
		if (body->start <= address && address < body->end)
			return true;
	}
	return false;
}

bool inlined_copies_exist(const struct image_file *file, struct link_range function,
			  const GArray *bodies)
{
	struct update update;
	const struct segment *segment = image_file_segment(file, function.start);
	g_autoptr(GBytes) content =
		segment && find_update(file, function, &update)
			? image_file_read_bytes(file, segment->address, segment->size)
			: NULL;
	size_t size = 0;
	const uint8_t *code = content ? g_bytes_get_data(content, &size) : NULL;
	/* The opcode, the byte that names the operands, and the distance. */
	const size_t length = 2 + sizeof(int32_t);
	for (size_t at = 0; at + length <= size; at++) {
		int32_t distance;
		memcpy(&distance, code + at + 2, sizeof(distance));
		uint64_t address = segment->address + at;
		if (code[at] == update.opcode && address + length + distance == update.variable &&
		    !is_in_any(bodies, address))
			return true;
	}
	return false;
}
