#include "link/patch/inlined_copies.h"

#include <string.h>

#include "link/patch/instruction_x86_64.h"

/* That instruction stores a register in a variable, and so ends in the distance to that. */
bool inlined_copies_find_update(const uint8_t *bytes, struct link_range function,
				struct variable_update *update)
{
	size_t size = function.end - function.start;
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
			*update = (struct variable_update){ .variable = function.start + at +
									decoded->length +
									decoded->raw.disp.value,
							    .opcode = decoded->opcode };
	}
	return update->variable;
}

bool inlined_copies_search(const struct code_parts *part, struct variable_update update,
			   const GArray *bodies)
{
	const uint8_t *code = part->code;
	/* The opcode, the byte that names the operands, and the distance. */
	const size_t length = 2 + sizeof(int32_t);
	for (size_t at = 0; at + length <= part->size; at++) {
		int32_t distance;
		memcpy(&distance, code + at + 2, sizeof(distance));
		uint64_t address = part->address + at;
		if (code[at] == update.opcode && address + length + distance == update.variable &&
		    !inlined_copies_is_in_any(bodies, address))
			return true;
	}
	return false;
}
