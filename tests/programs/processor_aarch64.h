/* The part of processor.h that is particular to AArch64. */
#pragma once

#define MIN_SIGNAL_STACK 5120
#define CONTEXT_PC(context) ((context)->uc_mcontext.pc)
#define CONTEXT_VECTORS(context) ((context)->uc_mcontext.__reserved)

#define raw_fork() syscall(SYS_clone, SIGCHLD, 0L, 0L, 0L, 0L)
#define trap() __asm__ volatile("brk #0")
#define clobber_vectors()                                                           \
	__asm__ volatile("movi v0.16b, #255; movi v1.16b, #255; movi v31.16b, #255" \
			 :                                                          \
			 :                                                          \
			 : "v0", "v1", "v31")

static inline long inline_call(long number, long a, long b, long c, long d, long e)
{
	register long x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c;
	register long x3 __asm__("x3") = d, x4 __asm__("x4") = e, x8 __asm__("x8") = number;
	__asm__ volatile("svc #0"
			 : "+r"(x0)
			 : "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x8)
			 : "memory");
	return x0;
}

static inline __attribute__((always_inline)) char *stack_pointer(void)
{
	char *pointer;
	__asm__ volatile("mov %0, sp" : "=r"(pointer));
	return pointer;
}

/* Replaces the pointer in the registers that calls may change. */
#define WIPE_AND_SPIN                                                                \
	"mov x30, %1;"                                                               \
	".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18\n" \
	"mov x\\n, #0\n"                                                             \
	".endr\n"                                                                    \
	"1: ldaxr w0, [x30]; add w0, w0, #1; stlxr w1, w0, [x30]; cbnz w1, 1b; 2: b 2b"
#define SPIN_WITH_REGISTER(pointer, counter) \
	__asm__ volatile("mov x27, %0;" WIPE_AND_SPIN : : "r"(pointer), "r"(&(counter)) : "x27")
#define SPIN_WITH_VECTOR(pointer, counter) \
	__asm__ volatile("mov v20.d[1], %0;" WIPE_AND_SPIN : : "r"(pointer), "r"(&(counter)))

#define MISLEADING_TRAMPOLINE          \
	"	stp x29, x30, [sp, #-16]!\n" \
	"	mov x29, sp\n"               \
	"	stp xzr, xzr, [sp, #-16]!\n" \
	"	mov x16, x0\n"               \
	"	mov x0, #1\n"                \
	"	blr x16\n"                   \
	"	cbnz x29, 1f\n"              \
	"	ldp x29, x30, [sp], #16\n"   \
	"	ret\n"                       \
	"1:	mov sp, x29\n"             \
	"	ldp x29, x30, [sp], #16\n"   \
	"	ret\n"
