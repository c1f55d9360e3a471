#include "record/user_registers.h"

#include <asm/perf_regs.h>

#include "injected/bpf/layout.h"

/* In the order of the kernel's numbers, which is their order in a record. */
static const struct {
	uint8_t kernel;
	uint8_t dwarf;
} register_numbers[REGISTER_COUNT] = {
	{ PERF_REG_X86_AX, REGISTER_RAX },  { PERF_REG_X86_BX, REGISTER_RBX },
	{ PERF_REG_X86_CX, REGISTER_RCX },  { PERF_REG_X86_DX, REGISTER_RDX },
	{ PERF_REG_X86_SI, REGISTER_RSI },  { PERF_REG_X86_DI, REGISTER_RDI },
	{ PERF_REG_X86_BP, REGISTER_FP },   { PERF_REG_X86_SP, REGISTER_SP },
	{ PERF_REG_X86_IP, REGISTER_PC },   { PERF_REG_X86_R8, REGISTER_R8 },
	{ PERF_REG_X86_R9, REGISTER_R9 },   { PERF_REG_X86_R10, REGISTER_R10 },
	{ PERF_REG_X86_R11, REGISTER_R11 }, { PERF_REG_X86_R12, REGISTER_R12 },
	{ PERF_REG_X86_R13, REGISTER_R13 }, { PERF_REG_X86_R14, REGISTER_R14 },
	{ PERF_REG_X86_R15, REGISTER_R15 },
};

uint64_t user_registers_perf_mask(void)
{
	uint64_t mask = 0;
	for (size_t i = 0; i < REGISTER_COUNT; i++)
		mask |= UINT64_C(1) << register_numbers[i].kernel;
	return mask;
}

struct registers user_registers_from_perf(struct cursor *record)
{
	struct registers registers = { .known = REGISTERS_ALL };
	for (size_t i = 0; i < REGISTER_COUNT; i++)
		registers.value[register_numbers[i].dwarf] = cursor_u64(record);
	return registers;
}

/* No other system call loses its stack. A system call leaves its address in %rcx. */
bool user_registers_have_outlived_stack(const struct registers *registers)
{
	return registers->value[REGISTER_RCX] == registers->value[REGISTER_PC];
}

struct registers user_registers_from_bpf(const struct sampler_registers *saved)
{
	return (struct registers){
		.value = { saved->ax, saved->dx, saved->cx, saved->bx, saved->si, saved->di,
			   saved->bp, saved->sp, saved->r8, saved->r9, saved->r10, saved->r11,
			   saved->r12, saved->r13, saved->r14, saved->r15, saved->ip },
		.known = REGISTERS_ALL,
	};
}

struct blocked_call user_registers_call_from_bpf(const struct sampler_registers *saved)
{
	return (struct blocked_call){
		.number = (long)saved->orig_ax,
		.arguments = { saved->di, saved->si, saved->dx, saved->r10, saved->r8, saved->r9 },
	};
}
