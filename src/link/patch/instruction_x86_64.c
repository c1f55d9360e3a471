#include "link/patch/instruction_x86_64.h"

#include <string.h>

#define CONDITION_BITS 0x0f

bool instruction_decode(const uint8_t *bytes, size_t size, uint64_t address,
			struct instruction *instruction)
{
	ZydisDecoder decoder;
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	const ZydisDecodedInstruction *decoded = &instruction->decoded;
	if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, size, &instruction->decoded,
						 instruction->operands)))
		return false;
	instruction->raw =
		(struct moved_instruction){ .address = address, .length = decoded->length };
	memcpy(instruction->raw.bytes, bytes, decoded->length);
	instruction->target = decoded->raw.imm[0].is_relative
				      ? address + decoded->length + decoded->raw.imm[0].value.s
				      : 0;
	return true;
}

bool instruction_ends_flow(const struct instruction *instruction)
{
	ZydisMnemonic name = instruction->decoded.mnemonic;
	return name == ZYDIS_MNEMONIC_RET || name == ZYDIS_MNEMONIC_JMP ||
	       name == ZYDIS_MNEMONIC_UD2 || name == ZYDIS_MNEMONIC_HLT;
}

/* Its target may be 0, as that of a missing weak function is. */
static bool is_direct_branch(const struct instruction *instruction)
{
	return instruction->decoded.raw.imm[0].is_relative;
}

/* loop, jrcxz and xbegin have no form that reaches far enough. */
static bool is_plain_branch(const ZydisDecodedInstruction *decoded)
{
	bool is_long = decoded->opcode_map == ZYDIS_OPCODE_MAP_0F;
	return (decoded->opcode & ~CONDITION_BITS) == (is_long ? 0x80 : 0x70);
}

bool instruction_can_move(const struct instruction *instruction)
{
	ZydisMnemonic name = instruction->decoded.mnemonic;
	if (name == ZYDIS_MNEMONIC_INT3 || name == ZYDIS_MNEMONIC_SYSCALL)
		return false;
	return !is_direct_branch(instruction) || name == ZYDIS_MNEMONIC_JMP ||
	       name == ZYDIS_MNEMONIC_CALL || is_plain_branch(&instruction->decoded);
}

void instruction_move(const struct moved_instruction *moved, uint64_t bias,
		      struct machine_code *code)
{
	struct instruction instruction;
	instruction_decode(moved->bytes, moved->length, moved->address + bias, &instruction);
	const ZydisDecodedInstruction *decoded = &instruction.decoded;
	bool is_branch = is_direct_branch(&instruction);
	if (is_branch && decoded->mnemonic == ZYDIS_MNEMONIC_JMP) {
		code_jump(code, instruction.target);
	} else if (is_branch && decoded->mnemonic == ZYDIS_MNEMONIC_CALL) {
		CODE_ADD(code, 0xe8);
		code_add_distance(code, instruction.target);
	} else if (is_branch) {
		code_jump_if(code, decoded->opcode & CONDITION_BITS, instruction.target);
	} else if (decoded->attributes & ZYDIS_ATTRIB_IS_RELATIVE) {
		int64_t shift = (int64_t)(instruction.raw.address - code_here(code));
		size_t before = decoded->raw.disp.offset;
		size_t after = before + sizeof(int32_t);
		code_add(code, moved->bytes, before);
		code_add_32(code, decoded->raw.disp.value + shift);
		code_add(code, moved->bytes + after, moved->length - after);
	} else {
		code_add(code, moved->bytes, moved->length);
	}
}

/* Its number among the general registers, or -1. */
static int register_of(const ZydisDecodedOperand *operand)
{
	if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
		return -1;
	ZydisRegister whole =
		ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value);
	return whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15
		       ? (int)(whole - ZYDIS_REGISTER_RAX)
		       : -1;
}

void instruction_track(const struct instruction *instruction, int values[GENERAL_REGISTERS])
{
	const ZydisDecodedOperand *source = &instruction->operands[1];
	int value = VALUE_UNKNOWN;
	if (instruction->decoded.mnemonic == ZYDIS_MNEMONIC_MOV) {
		if (source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
		    source->imm.value.u < PATCH_SYSTEM_CALLS)
			value = (int)source->imm.value.u;
		else if (register_of(source) >= 0)
			value = values[register_of(source)];
	}
	for (size_t i = 0; i < instruction->decoded.operand_count; i++) {
		const ZydisDecodedOperand *operand = &instruction->operands[i];
		if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE && register_of(operand) >= 0)
			values[register_of(operand)] = value;
	}
}
