/* The part of system.h that is particular to x86-64. */
#pragma once

#include <linux/audit.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PAGE_SIZE 4096
#define MIN_PAGE_SIZE PAGE_SIZE
#define MAX_PAGE_SIZE PAGE_SIZE
#define SYSTEM_AUDIT_ARCHITECTURE AUDIT_ARCH_X86_64
#define SYSTEM_VDSO_CLOCK "__vdso_clock_gettime"

static inline long system_call_unchecked(long number, long a, long b, long c, long d, long e,
					 long f)
{
	register long r10 __asm__("r10") = d;
	register long r8 __asm__("r8") = e;
	register long r9 __asm__("r9") = f;
	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
			 : "rcx", "r11", "memory");
	return number;
}

static inline void system_pause(void)
{
	__builtin_ia32_pause();
}

static inline void system_copy_forwards(char *to, const char *from, size_t size)
{
	__asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}

static inline void system_fill(char *to, int byte, size_t size)
{
	__asm__ volatile("rep stosb" : "+D"(to), "+c"(size) : "a"(byte) : "memory");
}

static inline uint64_t system_thread_pointer(void)
{
	uint64_t pointer;
	__asm__("mov %%fs:0, %0" : "=r"(pointer));
	return pointer;
}

static inline __attribute__((always_inline)) uint64_t system_stack_pointer(void)
{
	uint64_t pointer;
	__asm__ volatile("mov %%rsp, %0" : "=r"(pointer));
	return pointer;
}

/* One instruction, so no signal can come between its steps. Another processor can. */
static inline bool system_set_if_null(void **place, void *value)
{
	void *expected = NULL;
	bool is_set;
	__asm__ volatile("cmpxchg %3, %1"
			 : "=@ccz"(is_set), "+m"(*place), "+a"(expected)
			 : "r"(value)
			 : "memory");
	return is_set;
}

/* Only for a function that keeps nothing in its red zone. */
static inline __attribute__((always_inline)) void system_wipe_copies(const void *pointer)
{
	__asm__ volatile("mov $-256, %%rcx\n"
			 "1:	cmp %0, (%%rsp, %%rcx)\n"
			 "	jne 2f\n"
			 "	movq $0, (%%rsp, %%rcx)\n"
			 "2:	add $8, %%rcx\n"
			 "	jnz 1b\n"
			 "	.irp scratch, edx, esi, edi, r8d, r9d, r10d, r11d\n"
			 "	xor %%\\scratch, %%\\scratch\n"
			 "	.endr"
			 :
			 : "a"(pointer)
			 : "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "cc", "memory");
}

#define SYSTEM_KEPT_VECTORS 0

static inline void system_take_kept_vectors(const uint64_t *words)
{
}

#define THIS_FRAME ((const uint64_t *)__builtin_frame_address(0))

static inline uint64_t frame_address(const uint64_t *frame)
{
	return (uint64_t)frame;
}

static inline uint64_t frame_callers_sp(const uint64_t *frame)
{
	return (uint64_t)(frame + 2);
}

#define SYSTEM_USUAL_ADDRESS_BITS 47
#define SYSTEM_ADDRESS_BITS 47

static inline uint64_t address_of(const void *pointer)
{
	return (uint64_t)pointer;
}
