#include "link/trace/machine_code.h"

void code_add_32(struct machine_code *code, int64_t value)
{
	int32_t word = (int32_t)value;
	code->has_failed |= word != value;
	code_add(code, &word, sizeof(word));
}

void code_add_distance(struct machine_code *code, uint64_t target)
{
	code_add_32(code, (int64_t)(target - code_here(code) - sizeof(int32_t)));
}

void code_load(struct machine_code *code, enum code_register name, uint64_t value)
{
	CODE_ADD(code, 0x48 | name >> 3, 0xb8 | (name & 7));
	code_add(code, &value, sizeof(value));
}

void code_jump(struct machine_code *code, uint64_t target)
{
	CODE_ADD(code, 0xe9);
	code_add_distance(code, target);
}

void code_jump_if(struct machine_code *code, int condition, uint64_t target)
{
	CODE_ADD(code, 0x0f, 0x80 | condition);
	code_add_distance(code, target);
}

void code_jump_far(struct machine_code *code, uint64_t target)
{
	CODE_ADD(code, 0xff, 0x25, 0, 0, 0, 0); /* jmp *0(%rip) */
	code_add(code, &target, sizeof(target));
}

void code_jump_anywhere(struct machine_code *code, uint64_t target)
{
	int64_t distance = (int64_t)(target - code_here(code) - PATCH_JUMP_SIZE);
	if (distance == (int32_t)distance)
		code_jump(code, target);
	else
		code_jump_far(code, target);
}
