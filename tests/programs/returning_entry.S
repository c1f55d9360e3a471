/* Start-up code like Free Pascal's: it has no unwind tables, and a "ret" follows its call. */
	.text
	.globl _start
_start:
	pop %rsi
	and $-16, %rsp
	xor %rbp, %rbp
	call program
	ret

program:
	sub $8, %rsp
	mov $100000000, %ecx
1:	dec %ecx
	jnz 1b
	mov $231, %eax		/* exit_group */
	xor %edi, %edi
	syscall
	add $8, %rsp
	ret
