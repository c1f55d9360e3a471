/* The part of processor.h that is particular to x86-64. */
#pragma once

#define MIN_SIGNAL_STACK 2048
#define CONTEXT_PC(context) ((context)->uc_mcontext.gregs[REG_RIP])
#define CONTEXT_VECTORS(context) ((context)->uc_mcontext.fpregs)

#define raw_fork() syscall(SYS_fork)
#define trap() __asm__ volatile("int3")
#define clobber_vectors() \
	__asm__ volatile("pcmpeqd %%xmm0, %%xmm0; pcmpeqd %%xmm1, %%xmm1" : : : "xmm0", "xmm1")

static inline long inline_call(long number, long a, long b, long c, long d, long e)
{
	register long r10 __asm__("r10") = d, r8 __asm__("r8") = e;
	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8)
			 : "rcx", "r11", "memory");
	return number;
}

static inline __attribute__((always_inline)) char *stack_pointer(void)
{
	char *pointer;
	__asm__ volatile("mov %%rsp, %0" : "=r"(pointer));
	return pointer;
}

/* Replaces the pointer in the red zone and below, and in the registers that calls may change. */
#define WIPE_AND_SPIN                                                             \
	"lea -4096(%%rsp), %%rdi; mov $512, %%ecx; xor %%eax, %%eax; rep stosq;"  \
	"xor %%edx, %%edx; xor %%esi, %%esi; xor %%r8d, %%r8d; xor %%r9d, %%r9d;" \
	"xor %%r10d, %%r10d; xor %%r11d, %%r11d; lock incl %1; 1: pause; jmp 1b"
#define SPIN_WITH_REGISTER(pointer, counter) \
	__asm__ volatile("mov %0, %%r14;" WIPE_AND_SPIN : : "a"(pointer), "m"(counter))
#define SPIN_WITH_VECTOR(pointer, counter) \
	__asm__ volatile("movq %0, %%xmm9;" WIPE_AND_SPIN : : "a"(pointer), "m"(counter))

#define MISLEADING_TRAMPOLINE \
	"	push %rbp\n"        \
	"	mov %rsp, %rbp\n"   \
	"	push $0\n"          \
	"	push $0\n"          \
	"	mov %rdi, %rax\n"   \
	"	mov $1, %edi\n"     \
	"	call *%rax\n"       \
	"	test %rbp, %rbp\n"  \
	"	jnz 1f\n"           \
	"	pop %rbp\n"         \
	"	ret\n"              \
	"1:	leave\n"          \
	"	ret\n"
