#include "link/patch/inlined_copies.h"
#include "link/patch/instruction_aarch64.h"

/* The variable in which it stores a register, or 0. To store zero only resets an allocator. */
static uint64_t stored_variable(struct instruction instruction, const uint64_t *addresses)
{
	uint64_t base = addresses[instruction_base(instruction)];
	if ((instruction.bits & 0x3fc00000) != 0x39000000 || !base || /* str, strh, strb */
	    instruction_destination(instruction) == CODE_SP)
		return 0;
	return base + ((instruction.bits >> 10 & 0xfff) << (instruction.bits >> 30));
}

bool inlined_copies_find_update(const uint8_t *code, struct link_range function,
				struct variable_update *update)
{
	uint64_t addresses[GENERAL_REGISTERS] = { 0 };
	bool has_called = false;
	size_t size = function.end - function.start;
	for (size_t at = 0; at + INSTRUCTION_SIZE <= size; at += INSTRUCTION_SIZE) {
		struct instruction instruction = instruction_in(code, at, function.start);
		bool leaves = instruction.kind == INSTRUCTION_JUMP &&
			      instruction.target - function.start >= size;
		/* What follows the last return only gives up. */
		has_called |= instruction.kind == INSTRUCTION_CALL;
		if (leaves || (has_called && instruction.kind == INSTRUCTION_RETURN))
			return false;
		update->variable = stored_variable(instruction, addresses) ?: update->variable;
		instruction_track(instruction, addresses);
	}
	return update->variable;
}

bool inlined_copies_search(const struct code_parts *part, struct variable_update update,
			   const GArray *bodies)
{
	uint64_t addresses[GENERAL_REGISTERS] = { 0 };
	for (size_t at = 0; at + INSTRUCTION_SIZE <= part->size; at += INSTRUCTION_SIZE) {
		struct instruction instruction = instruction_in(part->code, at, part->address);
		if (stored_variable(instruction, addresses) == update.variable &&
		    !inlined_copies_is_in_any(bodies, instruction.address))
			return true;
		instruction_track(instruction, addresses);
	}
	return false;
}
