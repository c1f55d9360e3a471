/* Each of 100 blocks names its own child as its sibling, so there are 2^100 ways to the last. */
	.text
	.globl _start
	.type _start, @function
_start:	hlt
	.size _start, 1

	.section .debug_abbrev
	/* code, tag, has children, then pairs of attribute and form */
	.byte 1, 0x11, 1,  0x11, 0x01,  0x12, 0x0b,  0, 0		/* unit: low_pc, high_pc */
	.byte 2, 0x2e, 1,  0x11, 0x01,  0x12, 0x0b,  0, 0		/* function: the same */
	.byte 3, 0x0b, 1,  0x01, 0x13,  0, 0				/* block: sibling */
	.byte 4, 0x1d, 0,  0x11, 0x01,  0x12, 0x0b,  0x03, 0x08,  0, 0	/* inlined call: and name */
	.byte 0

.macro covering_start code
	.byte \code
	.quad _start
	.byte 1
.endm

	.section .debug_info
unit:	.long end - unit - 4
	.short 4	/* version */
	.long 0		/* abbreviations */
	.byte 8		/* size of an address */
	covering_start 1
	covering_start 2
	.rept 100
	.byte 3
	.long . + 4 - unit
	.endr
	covering_start 4
	.asciz "innermost"
	.byte 0, 0
end:
