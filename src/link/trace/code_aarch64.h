/* The part of machine_code.h that is particular to AArch64. A register is its number. */
#pragma once

#define CODE_ALIGNMENT 4
#define PATCH_JUMP_SIZE 4
#define CODE_REACH (UINT64_C(126) << 20)

#define CODE_SYSTEM_CALL 0xd4000001 /* svc #0 */

enum code_register {
	CODE_NUMBER = 8, /* of a system call */
	/* A linker's veneer may change these two on the way into any function. */
	CODE_X16 = 16,
	CODE_X17,
	CODE_LR = 30,
	CODE_SP,
};

static inline void code_add_instruction(struct machine_code *code, uint32_t instruction)
{
	code_add(code, &instruction, sizeof(instruction));
}

/* movz and movk, in at most this many bytes. */
#define CODE_LOAD_MAX_SIZE 16
void code_load(struct machine_code *code, unsigned name, uint64_t value);

/* adr, to an address nearby. */
void code_load_address(struct machine_code *code, unsigned name, uint64_t address);

bool code_reaches(const struct machine_code *code, uint64_t target);

/* Changes x17 if the target is out of reach. It needs no landing pad there. */
#define CODE_JUMP_MAX_SIZE (CODE_LOAD_MAX_SIZE + 4)
void code_jump_anywhere(struct machine_code *code, uint64_t target);
