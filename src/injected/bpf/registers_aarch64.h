/* The start of the kernel's pt_regs on AArch64. */
#pragma once

struct sampler_registers {
	unsigned long x[31];
	unsigned long sp, pc, pstate;
	unsigned long orig_x0;
	int syscallno;
};
