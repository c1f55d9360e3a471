/* The part of machine_code.h that is particular to x86-64. */
#pragma once

#define CODE_ALIGNMENT 1
#define PATCH_JUMP_SIZE 5
#define CODE_REACH (UINT64_C(3) << 29)

enum code_register {
	CODE_RAX,
	CODE_RCX,
	CODE_RDX,
	CODE_RSI = 6,
	CODE_RDI,
	CODE_R8,
	CODE_R9,
	CODE_R10,
	CODE_R11,
};

#define CODE_ADD(code, ...) \
	code_add(code, (const uint8_t[]){ __VA_ARGS__ }, sizeof((const uint8_t[]){ __VA_ARGS__ }))

void code_add_32(struct machine_code *code, int64_t value);

/* The distance to `target`, as the last four bytes of an instruction. */
void code_add_distance(struct machine_code *code, uint64_t target);

/* movabs $value, %name */
void code_load(struct machine_code *code, enum code_register name, uint64_t value);

void code_jump_if(struct machine_code *code, int condition, uint64_t target);

/* These reach any address and change no register. */
void code_jump_far(struct machine_code *code, uint64_t target);
void code_jump_anywhere(struct machine_code *code, uint64_t target);
