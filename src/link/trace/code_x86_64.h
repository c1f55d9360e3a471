/* The few instructions that the recorder writes into a target. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/user.h>

#define CODE_MAX_SIZE 512
#define CODE_RED_ZONE 128
#define CODE_SYSTEM_CALL_SIZE 2

/* What the kernel leaves in the result of a system call that it is to start again. */
enum restart {
	RESTART_IF_ALLOWED = 512,
	RESTART_ALWAYS,
	RESTART_UNLESS_HANDLED,
	RESTART_BY_OWN_CALL = 516,
};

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

struct machine_code {
	uint64_t address; /* of its first byte in the target, if anything depends on that */
	size_t size;
	bool has_failed; /* it is too long, or an address is out of reach */
	uint8_t bytes[CODE_MAX_SIZE];
};

static inline uint64_t code_here(const struct machine_code *code)
{
	return code->address + code->size;
}

void code_add(struct machine_code *code, const void *bytes, size_t size);
#define CODE_ADD(code, ...) \
	code_add(code, (const uint8_t[]){ __VA_ARGS__ }, sizeof((const uint8_t[]){ __VA_ARGS__ }))

void code_add_32(struct machine_code *code, int64_t value);

/* The distance to `target`, as the last four bytes of an instruction. */
void code_add_distance(struct machine_code *code, uint64_t target);

/* movabs $value, %name */
void code_load(struct machine_code *code, enum code_register name, uint64_t value);

void code_jump(struct machine_code *code, uint64_t target);
void code_jump_if(struct machine_code *code, int condition, uint64_t target);

/* These reach any address and change no register. */
void code_jump_far(struct machine_code *code, uint64_t target);
void code_jump_anywhere(struct machine_code *code, uint64_t target);

/* The register with an argument of a system call, from 0. */
unsigned long long *code_argument(struct user_regs_struct *registers, int index);
