/* Stripped, this is laid out like a vDSO: exports, and functions that only they lead to. */
#define EXPORT(name) .globl name; .type name, @function; name: .cfi_startproc
#define END(name) .cfi_endproc; .size name, . - name

	.text
EXPORT(clock_gettime)	/* 0x1000 */
	jmp 1f
END(clock_gettime)

	.balign 16
EXPORT(gettimeofday)	/* 0x1010 */
	call 2f
	call 3f
	ret
END(gettimeofday)

	.balign 16
1:	.cfi_startproc	/* 0x1020 */
	call 2f
	ret
	.cfi_endproc

	.balign 16
2:	.cfi_startproc	/* 0x1030 */
	ret
	.cfi_endproc

	.balign 16
3:	nop		/* 0x1040, without an FDE */
	ret
