#include "link/patch/instruction_x86_64.h"
#include "spans/probe_steps.h"
#include "unwind/architecture.h"

static uint8_t growth_of(const struct instruction *instruction)
{
	const ZydisDecodedOperand *operands = instruction->operands;
	bool makes_room = instruction->decoded.mnemonic == ZYDIS_MNEMONIC_SUB &&
			  operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
			  operands[0].reg.value == ZYDIS_REGISTER_RSP &&
			  operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
	uint64_t size = makes_room ? operands[1].imm.value.u : 0;
	return size % WORD_SIZE || size / WORD_SIZE > INT8_MAX ? 0 : size / WORD_SIZE;
}

static enum step_kind kind_of(const struct instruction *instruction)
{
	const ZydisDecodedInstruction *decoded = &instruction->decoded;
	switch (decoded->meta.category) {
	case ZYDIS_CATEGORY_RET:
		return STEP_RETURN;
	case ZYDIS_CATEGORY_CALL:
		return STEP_CALL;
	case ZYDIS_CATEGORY_COND_BR:
	case ZYDIS_CATEGORY_UNCOND_BR:
		return instruction->target || decoded->mnemonic == ZYDIS_MNEMONIC_JMP ? STEP_JUMP
										      : STEP_OTHER;
	case ZYDIS_CATEGORY_SYSCALL:
	case ZYDIS_CATEGORY_STRINGOP:
	case ZYDIS_CATEGORY_INTERRUPT:
		return STEP_OTHER;
	default:
		break;
	}
	if (growth_of(instruction))
		return STEP_PLAIN;
	for (size_t i = 0; i < decoded->operand_count; i++) {
		const ZydisDecodedOperand *operand = &instruction->operands[i];
		if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
		    operand->reg.value == ZYDIS_REGISTER_RSP &&
		    operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
			return STEP_OTHER;
	}
	return instruction_ends_flow(instruction) ? STEP_OTHER : STEP_PLAIN;
}

GArray *probe_steps_decode(const uint8_t *bytes, size_t size, uint64_t address)
{
	g_autoptr(GArray) steps = g_array_new(false, false, sizeof(struct step));
	struct instruction instruction;
	for (size_t at = 0; at < size; at += instruction.decoded.length) {
		if (!instruction_decode(bytes + at, size - at, address + at, &instruction))
			return NULL;
		struct step step = { .address = address + at,
				     .target = instruction.target,
				     .kind = kind_of(&instruction),
				     .growth = growth_of(&instruction) };
		g_array_append_val(steps, step);
	}
	return g_steal_pointer(&steps);
}

bool probe_steps_are_stub(const struct image_file *file, uint64_t address)
{
	uint8_t bytes[2 * ZYDIS_MAX_INSTRUCTION_LENGTH];
	size_t size = image_file_read(file, address, bytes, sizeof(bytes));
	struct instruction first;
	if (!instruction_decode(bytes, size, address, &first))
		return false;
	size_t length = first.decoded.length;
	if (first.decoded.mnemonic == ZYDIS_MNEMONIC_ENDBR64 &&
	    !instruction_decode(bytes + length, size - length, address + length, &first))
		return false;
	return first.decoded.mnemonic == ZYDIS_MNEMONIC_JMP && !first.target;
}
