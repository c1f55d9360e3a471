/* Assembled for seeds: allocators that are patched in each of the ways, and system calls. */
#define FUNCTION(name) .type name, @function; name:
#define END(name) .size name, . - name

	.text
	.globl malloc
FUNCTION(malloc)
	mov .Lnext(%rip), %rax
	add %rax, %rdi
	mov %rdi, .Lnext(%rip)
	ret
END(malloc)

/* It is too short, so its calls are patched. */
FUNCTION(free)
	ret
END(free)

FUNCTION(pool_put)
	push %rbx
	call free
	pop %rbx
	ret
END(pool_put)

FUNCTION(_ZN4pool3getEm)
	test %edi, %edi
	jz 1f
	mov %rdi, .Lnext(%rip)
1:	ret
END(_ZN4pool3getEm)

FUNCTION(je_sdallocx)
	jmp pool_put
FUNCTION(je_mallocx)
	xor %esi, %esi
	jmp __rg_alloc
FUNCTION(__rust_alloc)
	mov %rsi, %rdx
	jmp __rg_alloc

FUNCTION(__rg_alloc)
FUNCTION(mi_malloc_aligned)
FUNCTION(tc_malloc_size)
	mov $9, %eax
	syscall
FUNCTION(_ZnwmSt11align_val_t)
FUNCTION(tc_malloc)
	mov $11, %edx
	jmp 1f
	hlt
1:	mov %edx, %eax
	syscall
	mov %rdi, %rax
	mov 8(%rsp), %r9
	syscall
	ret

	.data
.Lnext:
	.quad 0

	.section .note.GNU-stack, "", @progbits
