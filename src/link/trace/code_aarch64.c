#include "link/trace/machine_code.h"

#define JUMP_REACH (UINT64_C(1) << 27)

void code_load(struct machine_code *code, unsigned name, uint64_t value)
{
	code_add_instruction(code, 0xd2800000 | (value & 0xffff) << 5 | name); /* movz */
	for (unsigned part = 1; part < 4; part++) {
		uint32_t bits = value >> 16 * part & 0xffff;
		if (bits) /* movk */
			code_add_instruction(code, 0xf2800000 | part << 21 | bits << 5 | name);
	}
}

void code_load_address(struct machine_code *code, unsigned name, uint64_t address)
{
	uint32_t distance = address - code_here(code);
	code_add_instruction(code, 0x10000000 | (distance & 3) << 29 |
					   (distance >> 2 & 0x7ffff) << 5 | name);
}

bool code_reaches(const struct machine_code *code, uint64_t target)
{
	return target - code_here(code) + JUMP_REACH < 2 * JUMP_REACH;
}

void code_jump(struct machine_code *code, uint64_t target)
{
	code->has_failed |= !code_reaches(code, target) || target % CODE_ALIGNMENT;
	code_add_instruction(code, 0x14000000 | ((target - code_here(code)) >> 2 & 0x3ffffff));
}

void code_jump_anywhere(struct machine_code *code, uint64_t target)
{
	if (code_reaches(code, target)) {
		code_jump(code, target);
		return;
	}
	code_load(code, CODE_X17, target);
	code_add_instruction(code, 0xd65f0000 | CODE_X17 << 5); /* ret x17 */
}
