/*
 * Preloaded into tally, makes the BPF ring refuse each page of a stack, as a contended one does in
 * an NMI. It gives each such reservation a flag that the kernel does not know.
 */
#include <dlfcn.h>
#include <linux/bpf.h>
#include <stdarg.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "injected/bpf/layout.h"

static bool loads_constant(const struct bpf_insn *instruction, int destination, int value)
{
	return instruction->code == (BPF_ALU64 | BPF_MOV | BPF_K) &&
	       instruction->dst_reg == destination && instruction->imm == value;
}

static void spoil_reservations(struct bpf_insn *code, size_t count)
{
	for (size_t i = 2; i < count; i++) {
		if (code[i].code == (BPF_JMP | BPF_CALL) &&
		    code[i].imm == BPF_FUNC_ringbuf_reserve &&
		    loads_constant(&code[i - 2], BPF_REG_2, sizeof(struct sampler_page)) &&
		    loads_constant(&code[i - 1], BPF_REG_3, 0))
			code[i - 1].imm = 1;
	}
}

long syscall(long number, ...)
{
	long words[6];
	va_list arguments;
	va_start(arguments, number);
	for (int i = 0; i < 6; i++)
		words[i] = va_arg(arguments, long);
	va_end(arguments);
	if (number == SYS_bpf && (int)words[0] == BPF_PROG_LOAD) {
		const union bpf_attr *request = (const union bpf_attr *)words[1];
		spoil_reservations((struct bpf_insn *)(uintptr_t)request->insns, request->insn_cnt);
	}
	long (*next)(long, ...) = dlsym(RTLD_NEXT, "syscall");
	return next(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
