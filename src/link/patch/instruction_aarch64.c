#include "link/patch/instruction_aarch64.h"

#include <string.h>

#define BIT(number) (UINT32_C(1) << (number))
#define IS_FOR_VECTORS BIT(26)
#define CHANGED_BY_CALL ((BIT(19) - 1) | BIT(CODE_LR))
#define ADDRESS_PAGE_BITS 12

static int64_t signed_field(uint32_t bits, int lowest, int width)
{
	return (int32_t)(bits << (32 - lowest - width)) >> (32 - width);
}

static bool tests_a_bit(uint32_t bits)
{
	return (bits & 0x7e000000) == 0x36000000; /* tbz, tbnz */
}

static bool tests_the_flags(uint32_t bits)
{
	return (bits & 0xff000000) == 0x54000000; /* b.cond */
}

static uint64_t address_made_by(uint32_t bits, uint64_t address)
{
	uint64_t distance = signed_field(bits, 5, 19) * 4 + (bits >> 29 & 3);
	return bits & BIT(31) ? ((address >> ADDRESS_PAGE_BITS) + distance) << ADDRESS_PAGE_BITS
			      : address + distance;
}

struct instruction instruction_decode(uint32_t bits, uint64_t address)
{
	struct instruction decoded = { .address = address, .bits = bits };
	if ((bits & 0x7c000000) == 0x14000000) {
		decoded.kind = bits & BIT(31) ? INSTRUCTION_CALL : INSTRUCTION_JUMP;
		decoded.target = address + signed_field(bits, 0, 26) * INSTRUCTION_SIZE;
	} else if (tests_a_bit(bits) || tests_the_flags(bits) ||
		   (bits & 0x7e000000) == 0x34000000) { /* cbz, cbnz */
		decoded.kind = INSTRUCTION_BRANCH;
		decoded.target = address + signed_field(bits, 5, tests_a_bit(bits) ? 14 : 19) *
						   INSTRUCTION_SIZE;
	} else if ((bits & 0xfe000000) == 0xd6000000) { /* through a register */
		unsigned operation = bits >> 21 & 7;
		decoded.kind = operation == 0	? INSTRUCTION_JUMP
			       : operation == 1 ? INSTRUCTION_CALL
						: INSTRUCTION_RETURN;
	} else if ((bits & 0x1f000000) == 0x10000000) {
		decoded.kind = INSTRUCTION_ADDRESS;
		decoded.target = address_made_by(bits, address);
	} else if ((bits & 0x3b000000) == 0x18000000) {
		decoded.kind = INSTRUCTION_LITERAL;
		decoded.target = address + signed_field(bits, 5, 19) * INSTRUCTION_SIZE;
	} else if ((bits & 0xff000000) == 0xd4000000 || !(bits >> 16)) {
		decoded.kind = INSTRUCTION_TRAP;
	}
	return decoded;
}

int instruction_copied_register(struct instruction instruction)
{
	return (instruction.bits & 0x7fe0ffe0) == 0x2a0003e0 ? (int)(instruction.bits >> 16 & 31)
							     : -1;
}

static uint32_t changed_by_access(struct instruction instruction)
{
	uint32_t bits = instruction.bits;
	uint32_t first = bits & IS_FOR_VECTORS ? 0 : BIT(instruction_destination(instruction));
	uint32_t second = bits & IS_FOR_VECTORS ? 0 : BIT(bits >> 10 & 31);
	uint32_t base = BIT(instruction_base(instruction));
	if (instruction.kind == INSTRUCTION_LITERAL)
		return first;
	if ((bits & 0x38000000) == 0x28000000) /* a pair */
		return (bits & BIT(22) ? first | second : 0) | (bits & BIT(23) ? base : 0);
	if ((bits & 0x38000000) != 0x38000000) /* exclusive, ordered, or of structures */
		return first |
		       (bits & IS_FOR_VECTORS ? base : BIT(bits >> 16 & 31) | second) % BIT(31);
	bool is_atomic = (bits & 0x01200c00) == 0x00200000;
	bool moves_base = (bits & 0x01200400) == 0x00000400;
	return (bits & 0x00c00000 || is_atomic ? first : 0) | (moves_base ? base : 0);
}

uint32_t instruction_changed_registers(struct instruction instruction)
{
	uint32_t bits = instruction.bits;
	uint32_t destination = BIT(instruction_destination(instruction));
	if (instruction.kind == INSTRUCTION_CALL)
		return CHANGED_BY_CALL;
	if (instruction.kind == INSTRUCTION_TRAP)
		return BIT(0);
	if ((bits & 0x1c000000) == 0x14000000) /* a branch, or of the system */
		return (bits & 0xfff00000) == 0xd5300000 ? destination : 0; /* mrs */
	if ((bits & 0x0a000000) == 0x08000000)
		return changed_by_access(instruction);
	/* Only these few take the last register for the stack pointer. */
	bool may_set_sp = (bits & 0x3f000000) == 0x11000000 || (bits & 0x3f200000) == 0x0b200000 ||
			  (bits & 0x7f800000) == 0x12000000 || (bits & 0xffa0f800) == 0x04205000;
	return may_set_sp ? destination : destination % BIT(CODE_SP);
}

void instruction_track(struct instruction instruction, uint64_t addresses[GENERAL_REGISTERS])
{
	uint64_t base = addresses[instruction_base(instruction)];
	uint64_t value = instruction.kind == INSTRUCTION_ADDRESS ? instruction.target : 0;
	if ((instruction.bits & 0xffc00000) == 0x91000000 && base) /* add */
		value = base + (instruction.bits >> 10 & 0xfff);
	for (uint32_t changed = instruction_changed_registers(instruction); changed;
	     changed &= changed - 1)
		addresses[__builtin_ctz(changed)] = value;
}

bool instruction_can_move(struct instruction instruction, bool is_at_entry)
{
	if (instruction.kind == INSTRUCTION_LITERAL && instruction.bits & IS_FOR_VECTORS)
		return is_at_entry && instruction.bits >> 30 != 3;
	return instruction.kind != INSTRUCTION_TRAP;
}

static void move_literal(struct instruction instruction, struct machine_code *code)
{
	/* ldr of a word, of a double word and of a signed word; and of s, d and q. */
	static const uint32_t loads[2][3] = { { 0xb9400000, 0xf9400000, 0xb9800000 },
					      { 0xbd400000, 0xfd400000, 0x3dc00000 } };
	bool is_vector = instruction.bits & IS_FOR_VECTORS;
	unsigned width = instruction.bits >> 30;
	unsigned destination = instruction_destination(instruction);
	unsigned base = is_vector ? CODE_X16 : destination;
	/* A prefetch, or a load into no register. */
	if (width == 3 || base == CODE_SP)
		return;
	code_load(code, base, instruction.target);
	code_add_instruction(code, loads[is_vector][width] | base << 5 | destination);
}

/* The condition now leads over a jump to a second one. */
static void move_branch(struct instruction instruction, struct machine_code *code)
{
	uint32_t distance_mask = (BIT(tests_a_bit(instruction.bits) ? 14 : 19) - 1) << 5;
	code_add_instruction(code, (instruction.bits & ~distance_mask) | 2 << 5);
	code_jump(code, code_here(code) + 2L * INSTRUCTION_SIZE);
	code_jump(code, instruction.target);
}

void instruction_move(const struct moved_instruction *moved, uint64_t bias,
		      struct machine_code *code)
{
	struct instruction instruction = instruction_in(moved->bytes, 0, moved->address + bias);
	bool is_direct = (instruction.bits & 0x7c000000) == 0x14000000;
	if (instruction.kind == INSTRUCTION_ADDRESS) {
		code_load(code, instruction_destination(instruction), instruction.target);
	} else if (instruction.kind == INSTRUCTION_LITERAL) {
		move_literal(instruction, code);
	} else if (instruction.kind == INSTRUCTION_BRANCH) {
		move_branch(instruction, code);
	} else if (is_direct) {
		/* A call returns to where it always did, so it can be unwound. */
		if (instruction.kind == INSTRUCTION_CALL)
			code_load(code, CODE_LR, instruction.address + INSTRUCTION_SIZE);
		code_jump_anywhere(code, instruction.target);
	} else {
		code_add_instruction(code, instruction.bits);
	}
}

void instruction_displace(struct instruction instruction, struct patch_point *point)
{
	point->moved[0] = (struct moved_instruction){ .address = instruction.address,
						      .length = INSTRUCTION_SIZE };
	memcpy(point->moved[0].bytes, &instruction.bits, INSTRUCTION_SIZE);
	memcpy(point->overwritten, &instruction.bits, INSTRUCTION_SIZE);
	point->moved_count = 1;
	point->resume = instruction.address + INSTRUCTION_SIZE;
}
