/* What each file of AArch64 assembly inside a target needs. */
#pragma once

/* clang-format off */
/* It starts with a landing pad, which a processor without BTI takes for a no-op. */
.macro function name
	.balign 4
	.globl \name
	.hidden \name
	.type \name, %function
\name:
	.cfi_startproc
	hint #34 /* bti c */
.endm

.macro end_function name
	.cfi_endproc
	.size \name, . - \name
.endm

/* The frame record comes first, so the caller's arguments on the stack lie just above it. */
.macro open_frame
	stp x29, x30, [sp, #-16]!
	.cfi_def_cfa_offset 16
	.cfi_offset x29, -16
	.cfi_offset x30, -8
	mov x29, sp
	.cfi_def_cfa_register x29
.endm

.macro close_frame
	mov sp, x29
	ldp x29, x30, [sp], #16
	.cfi_def_cfa sp, 0
	.cfi_restore x29
	.cfi_restore x30
	ret
.endm

/* The linker has a library's branches checked only if all of its parts have this note. */
	.pushsection .note.gnu.property, "a"
	.balign 8
	.long 4, 16, 5 /* NT_GNU_PROPERTY_TYPE_0 */
	.asciz "GNU"
	.long 0xc0000000, 4, 1, 0 /* GNU_PROPERTY_AARCH64_FEATURE_1_AND: BTI */
	.popsection

	.pushsection .note.GNU-stack, "", %progbits
	.popsection
