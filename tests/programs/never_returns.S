/* A function without call-frame information or a return, whose prologue holds the byte of "ret". */
	.text
	.globl _start
_start:
	ud2
	.balign 32, 0xcc
	push %r13
	push %r12
	push %rbp
	push %rbx
	mov %rax, %rbx		/* 48 89 c3 */
	sub $8, %rsp
	call *%r12		/* returns to _start + 48 */
	ud2
