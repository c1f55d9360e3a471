/* Functions of one number whose first bytes are hard to move, or must not be moved. */
#define FUNCTION(name) .balign 16, 0xcc; .globl name; .protected name; .type name, @function; name:
#define END(name) .size name, . - name

	.text
/* Stands for the agent: it counts, and goes on to `original` of the patch. */
FUNCTION(handler)
	incq handled(%rip)
	jmp *8(%r9)
END(handler)

FUNCTION(moves_short_branch)
	test %edi, %edi
	js 1f
	lea 1(%rdi), %eax
	ret
1:	mov $7, %eax
	ret
END(moves_short_branch)

FUNCTION(moves_long_branch)
	test %edi, %edi
	jle 1f
	lea 2(%rdi), %eax
	ret
	.fill 200, 1, 0xcc
1:	mov $8, %eax
	ret
END(moves_long_branch)

FUNCTION(moves_call)
	push %rbx
	call .Ltriple
	pop %rbx
	inc %eax
	ret
END(moves_call)

FUNCTION(moves_call_through_variable)
	call *.Lpointer(%rip)
	dec %eax
	ret
END(moves_call_through_variable)

FUNCTION(moves_short_jump)
	inc %edi
	jmp .Ltriple
END(moves_short_jump)

	.balign 16, 0xcc
.Ltriple:
	lea (%rdi, %rdi, 2), %eax
	ret

FUNCTION(moves_load)
	mov .Lnumber(%rip), %eax
	add %edi, %eax
	ret
END(moves_load)

/* The distance is not at the end of this instruction. */
FUNCTION(moves_load_with_constant)
	imul $1000, .Lnumber(%rip), %eax
	xor %edi, %eax
	ret
END(moves_load_with_constant)

FUNCTION(moves_return)
	mov %edi, %eax
	ret
END(moves_return)

#ifdef CALLS_ZERO
	.weak missing
FUNCTION(calls_zero)
	call missing
END(calls_zero)
#endif

/* These are refused, and never run. */
FUNCTION(jumps_back)
	xor %eax, %eax
1:	add %edi, %eax
	dec %edi
	jnz 1b
	ret
END(jumps_back)

FUNCTION(too_short)
	ret
END(too_short)
	mov $1, %eax

FUNCTION(has_loop)
	loop 1f
	mov $1, %eax
1:	ret
END(has_loop)

FUNCTION(has_jrcxz)
	mov %edi, %ecx
	jrcxz 1f
	mov $1, %eax
1:	ret
END(has_jrcxz)

FUNCTION(returns_into_jump)
	call *%rdi
	mov $1, %eax
	ret
END(returns_into_jump)

FUNCTION(has_system_call)
	syscall
	mov $1, %eax
	ret
END(has_system_call)

FUNCTION(swaps_and_jumps)
	mov %rdi, %rax
	mov %rsi, %rdi
	mov %rax, %rsi
	jmp .Ltriple
END(swaps_and_jumps)

FUNCTION(swaps_and_jumps_anywhere)
	mov %rdi, %rax
	mov %rsi, %rdi
	mov %rax, %rsi
	jmp *%rdx
END(swaps_and_jumps_anywhere)

	.data
.Lnumber:
	.long 12345
.Lpointer:
	.quad .Ltriple
	.balign 8
	.globl handled, area
	.protected handled
handled:
	.quad 0

	.bss
	.balign 4096
area:
	.skip 4096

	.section .note.GNU-stack, "", @progbits
