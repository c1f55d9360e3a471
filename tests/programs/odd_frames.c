/* Each mode calls leaf() from assembly whose call-frame information is unusual, absent or wrong. */
#include "modes.h"

FRAME void leaf(void)
{
	spin(WORK_MS);
}

#define ASSEMBLY(name, body)                                                          \
	void name(void);                                                              \
	__asm__(".text; .globl " #name "; .type " #name ", @function;" #name ":" body \
		"; .size " #name ", . - " #name)

/* Puts `garbage` in %rbp and all over a small frame, and describes the frame by `directives`. */
#define DESCRIBED_AS(name, garbage, directives)                                             \
	ASSEMBLY(name, ".cfi_startproc; push %rbp; mov $" garbage ", %rbp; push %rbp;"      \
		       "push %rbp;" directives "; call leaf; add $16, %rsp; pop %rbp; ret;" \
		       ".cfi_endproc")

DESCRIBED_AS(unmapped_frame, "0x10", ".cfi_def_cfa %rbp, 16");
DESCRIBED_AS(wrong_offset, "0x1234567", ".cfi_def_cfa_offset 16");
DESCRIBED_AS(no_progress, "1", ".cfi_def_cfa_offset 0");
/* DW_CFA_def_cfa_expression: DW_OP_skip -3 */
DESCRIBED_AS(endless_expression, "1", ".cfi_escape 0x0f, 3, 0x2f, 0xfd, 0xff");
/* DW_CFA_def_cfa_expression: DW_OP_lit1, DW_OP_lit0, DW_OP_div */
DESCRIBED_AS(division_by_zero, "1", ".cfi_escape 0x0f, 3, 0x31, 0x30, 0x1b");

ASSEMBLY(frame_pointer_only, "push %rbp; mov %rsp, %rbp; call leaf; pop %rbp; ret");

/* As in OpenSSL: the frame is based on a register other than %rsp and %rbp. */
ASSEMBLY(other_register, ".cfi_startproc; push %rbx; .cfi_def_cfa_offset 16; .cfi_offset %rbx, -16;"
			 "mov %rsp, %rbx; .cfi_def_cfa_register %rbx; and $-256, %rsp; call leaf;"
			 "mov %rbx, %rsp; pop %rbx; .cfi_def_cfa %rsp, 8; ret; .cfi_endproc");

/* As in OpenSSL: the old %rsp is kept in the frame. The escape says CFA = *(%rsp + 8) + 8. */
ASSEMBLY(saved_stack_pointer,
	 ".cfi_startproc; mov %rsp, %rax; .cfi_def_cfa_register %rax; sub $64, %rsp;"
	 "and $-64, %rsp; mov %rax, 8(%rsp); .cfi_escape 0x0f, 5, 0x77, 8, 0x06, 0x23, 8;"
	 "call leaf; mov 8(%rsp), %rsp; .cfi_def_cfa %rsp, 8; ret; .cfi_endproc");

/* As in OpenSSL: the base is in a scratch register, which the helper is known to leave alone. */
ASSEMBLY(helper, ".cfi_startproc; mov $300000000, %ecx; 1: dec %ecx; jnz 1b; ret; .cfi_endproc");
ASSEMBLY(scratch_register, ".cfi_startproc; mov %rsp, %rax; .cfi_def_cfa_register %rax;"
			   "and $-256, %rsp; call helper; mov %rax, %rsp; ret; .cfi_endproc");

/* As in x264: nothing describes the frames, and the calls are not aligned. */
ASSEMBLY(frameless, "call helper; ret");
ASSEMBLY(misaligned, "push %rbx; push %rbp; call frameless; pop %rbp; pop %rbx; ret");

/* As in musl: nothing describes the frame, and the code that follows it leads to no return. */
__asm__(".text; .p2align 4; ud2");
ASSEMBLY(never_returns, "push %rbp; push %rbx; sub $24, %rsp; mov $1, %ebp; call leaf;"
			"xor %edi, %edi; call exit@PLT; ud2");

/* As in Boost.Context: nothing describes the frame, and it returns by a jump. */
ASSEMBLY(returns_by_jump, "lea -56(%rsp), %rsp; mov $300000000, %ecx; 1: dec %ecx; jnz 1b;"
			  "mov 56(%rsp), %r8; lea 64(%rsp), %rsp; jmp *%r8");

/* As in Ruby: a new stack starts with a return address of 0, under a function that cannot return.
 */
ASSEMBLY(fiber_entry, ".cfi_startproc; push %rbx; .cfi_def_cfa_offset 16; call leaf;"
		      "xor %edi, %edi; call exit@PLT; .cfi_endproc");
ASSEMBLY(fiber_start, ".cfi_startproc; push %rbx; .cfi_def_cfa_offset 16; call fiber_entry;"
		      ".cfi_endproc; ud2");
ASSEMBLY(fiber, "and $-16, %rsp; push $0; jmp fiber_start");

MODES(MODE(scratch_register), MODE(never_returns), MODE(returns_by_jump), MODE(fiber),
      MODE(misaligned), MODE(unmapped_frame), MODE(wrong_offset), MODE(no_progress),
      MODE(endless_expression), MODE(division_by_zero), MODE(frame_pointer_only),
      MODE(other_register), MODE(saved_stack_pointer))
