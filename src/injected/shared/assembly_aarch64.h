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

/* The linker has a library's branches checked only if all of its parts have this note. */
	.pushsection .note.gnu.property, "a"
	.balign 8
	.long 4, 16, 5 /* NT_GNU_PROPERTY_TYPE_0 */
	.asciz "GNU"
	.long 0xc0000000, 4, 1, 0 /* GNU_PROPERTY_AARCH64_FEATURE_1_AND: BTI */
	.popsection

	.pushsection .note.GNU-stack, "", %progbits
	.popsection
