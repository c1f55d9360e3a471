/*
 * Says "ready", and then checks for ever that no register has changed, or dies. The processor
 * checks its indirect branches and its signed return address. SCALABLE: with the scalable vectors.
 * FAR: from a copy that no jump reaches from any file, as code that was compiled at run time may be.
 */
#include <asm/unistd.h>

#define GENERAL 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, \
	23, 24, 25, 26, 27, 28, 29, 30
#define PREDICATES 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14
#define FAR_PLACE 0x2000000000

	.arch armv8.5-a+sve
	.text
	.globl _start
	.type _start, %function
_start:
	.cfi_startproc
	.cfi_undefined x30
	adr x19, hold
#ifdef FAR
	mov x0, #FAR_PLACE
	mov x1, #65536
	mov x2, #7    /* to read, write and run */
	mov x3, #0x22 /* private and anonymous */
	mov x4, #-1
	mov x5, #0
	mov x8, #__NR_mmap
	svc #0
	mov x1, #0
1:	ldr w2, [x19, x1]
	str w2, [x0, x1]
	add x2, x0, x1
	dc cvau, x2
	dsb ish
	ic ivau, x2
	add x1, x1, #4
	mov x2, #hold_end - hold
	cmp x1, x2
	b.ne 1b
	dsb ish
	isb
	mov x19, x0
#endif
	mov x0, #1
	adr x1, ready
	mov x2, #6
	mov x8, #__NR_write
	svc #0
	br x19
	.cfi_endproc
	.size _start, . - _start

	.type hold, %function
hold:
	.cfi_startproc
	.cfi_undefined x30
	bti j
	.irp n, GENERAL
	mov x\n, #100 + \n
#ifdef SCALABLE
	dup z\n\().b, #\n - 16
#else
	dup v\n\().2d, x\n
#endif
	.endr
#ifdef SCALABLE
	.irp n, 0, PREDICATES
	ptrue p\n\().b
	.endr
#endif
check:
	/* These take up time that costs an emulator nothing. */
	.rept 3000
	nop
	.endr
	paciasp
	adr x0, 1f
	br x0
1:	bti j
	autiasp
	.irp n, GENERAL
	cmp x\n, #100 + \n
	b.ne changed
#ifdef SCALABLE
	cmpne p15.b, p0/z, z\n\().b, #\n - 16
#else
	mov x0, v\n\().d[1]
	cmp x0, x\n
#endif
	b.ne changed
	.endr
#ifdef SCALABLE
	ptrue p15.b
	.irp n, 0, PREDICATES
	nots p\n\().b, p15/z, p\n\().b
	b.ne changed
	ptrue p\n\().b
	.endr
#endif
	b check
changed:
	udf #0
	.cfi_endproc
	.size hold, . - hold
hold_end:

ready:
	.ascii "ready\n"

	/* It has landing pads, and signs return addresses. */
	.section .note.gnu.property, "a"
	.balign 8
	.long 4, 16, 5
	.asciz "GNU"
	.long 0xc0000000, 4, 3, 0

	.section .note.GNU-stack, "", %progbits
