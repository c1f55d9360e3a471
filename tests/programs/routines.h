/* Routines of known length, for tally count. */
#pragma once

#ifdef __cplusplus
#define C_LINKAGE extern "C"
#else
#define C_LINKAGE
#endif

#define ROUTINE(name, code)                                                                \
	C_LINKAGE long name(long);                                                         \
	__asm__(".pushsection .text; .globl " #name "; .type " #name ", @function; " #name \
		": .cfi_startproc;" code "; .cfi_endproc; .size " #name ", . - " #name     \
		"; .popsection")

/* name(n) takes 2n + 2 instructions. */
#define BURNER(name) ROUTINE(name, "nop; 1: dec %rdi; jnz 1b; ret")
