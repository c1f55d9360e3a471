/* The part of system.h that is particular to AArch64. */
#pragma once

#include <linux/audit.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PAGE_SIZE ((size_t)system_page_size)
#define MIN_PAGE_SIZE 4096
#define MAX_PAGE_SIZE 65536
#define SYSTEM_AUDIT_ARCHITECTURE AUDIT_ARCH_AARCH64
#define SYSTEM_VDSO_CLOCK "__kernel_clock_gettime"

/* The kernel lacks these here. They get numbers that no program uses. */
#define SYS_fork 0x7fff0001
#define SYS_vfork 0x7fff0002
#define SYS_signalfd 0x7fff0003

static inline long system_call_unchecked(long number, long a, long b, long c, long d, long e,
					 long f)
{
	register long x8 __asm__("x8") = number;
	register long x0 __asm__("x0") = a;
	register long x1 __asm__("x1") = b;
	register long x2 __asm__("x2") = c;
	register long x3 __asm__("x3") = d;
	register long x4 __asm__("x4") = e;
	register long x5 __asm__("x5") = f;
	__asm__ volatile("svc #0"
			 : "+r"(x0)
			 : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
			 : "memory");
	return x0;
}

/* Most cores do nothing for `yield`, but this takes a few dozen cycles. */
static inline void system_pause(void)
{
	__asm__ volatile("isb" : : : "memory");
}

/* The empty assembly keeps the compiler from turning a loop into a call. */
static inline void system_copy_forwards(char *to, const char *from, size_t size)
{
	for (; size >= 2 * sizeof(long); size -= 2 * sizeof(long)) {
		long first, second;
		__asm__ volatile("ldp %0, %1, [%3], #16\n\t"
				 "stp %0, %1, [%2], #16"
				 : "=&r"(first), "=&r"(second), "+r"(to), "+r"(from)
				 :
				 : "memory");
	}
	while (size--) {
		*to++ = *from++;
		__asm__ volatile("" : : : "memory");
	}
}

static inline void system_fill(char *to, int byte, size_t size)
{
	uint64_t word = (uint8_t)byte * UINT64_C(0x0101010101010101);
	for (; size >= 2 * sizeof(word); size -= 2 * sizeof(word))
		__asm__ volatile("stp %1, %1, [%0], #16" : "+&r"(to) : "r"(word) : "memory");
	while (size--) {
		*to++ = (char)byte;
		__asm__ volatile("" : : : "memory");
	}
}

static inline uint64_t system_thread_pointer(void)
{
	uint64_t pointer;
	__asm__("mrs %0, tpidr_el0" : "=r"(pointer));
	return pointer;
}

static inline __attribute__((always_inline)) uint64_t system_stack_pointer(void)
{
	uint64_t pointer;
	__asm__ volatile("mov %0, sp" : "=r"(pointer));
	return pointer;
}

/* The return from a signal's handler makes the exclusive store fail, so the load is repeated. */
static inline bool system_set_if_null(void **place, void *value)
{
	void *found;
	uint32_t has_failed;
	__asm__ volatile("1:	ldxr %0, %2\n"
			 "	cbnz %0, 2f\n"
			 "	stxr %w1, %3, %2\n"
			 "	cbnz %w1, 1b\n"
			 "2:"
			 : "=&r"(found), "=&r"(has_failed), "+Q"(*place)
			 : "r"(value)
			 : "memory");
	return !found;
}

/* Functions save more registers here, so the dead frames reach further than on x86-64. */
static inline __attribute__((always_inline)) void system_wipe_copies(const void *pointer)
{
	register const void *x0 __asm__("x0") = pointer;
	__asm__ volatile(
		"mov x1, #-512\n"
		"1:	ldr x2, [sp, x1]\n"
		"	cmp x2, %0\n"
		"	b.ne 2f\n"
		"	str xzr, [sp, x1]\n"
		"2:	adds x1, x1, #8\n"
		"	b.ne 1b\n"
		"	.irp scratch, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17\n"
		"	mov x\\scratch, #0\n"
		"	.endr"
		:
		: "r"(x0)
		: "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13",
		  "x14", "x15", "x16", "x17", "cc", "memory");
}

/* The lower halves of v8 to v15. A compiler may put a pointer there when it runs out of registers.
 */
#define SYSTEM_KEPT_VECTORS 8

static inline void system_take_kept_vectors(uint64_t words[SYSTEM_KEPT_VECTORS])
{
	__asm__ volatile("stp d8, d9, [%0]\n\t"
			 "stp d10, d11, [%0, #16]\n\t"
			 "stp d12, d13, [%0, #32]\n\t"
			 "stp d14, d15, [%0, #48]"
			 :
			 : "r"(words)
			 : "memory");
}

/* A program gets the wider ones only if it asks for them. */
#define SYSTEM_USUAL_ADDRESS_BITS 48
#define SYSTEM_ADDRESS_BITS 52

/* The processor ignores the top byte of a pointer, and the program may keep anything there. */
#define SYSTEM_TAG_SHIFT 56

static inline uint64_t address_of(const void *pointer)
{
	return (uint64_t)pointer & ((UINT64_C(1) << SYSTEM_TAG_SHIFT) - 1);
}

/*
 * A frame's two words can lie anywhere in it, so they do not tell its caller's stack pointer. The
 * pointer's tag says how many more words lie in between, which allows for frames of 2 KiB. Our own
 * code signs no return address.
 */
#ifdef __clang__
#define SYSTEM_ENTRY_SP() __builtin_sponentry()
#else
#define SYSTEM_ENTRY_SP() __builtin_dwarf_cfa()
#endif
#define THIS_FRAME frame_with_size(__builtin_frame_address(0), SYSTEM_ENTRY_SP())

static inline const uint64_t *frame_with_size(const uint64_t *frame, const uint64_t *callers_sp)
{
	uint64_t words = ((uint64_t)callers_sp - (uint64_t)frame) / sizeof(*frame) - 2;
	return (const uint64_t *)((uint64_t)frame | words << SYSTEM_TAG_SHIFT);
}

static inline uint64_t frame_address(const uint64_t *frame)
{
	return address_of(frame);
}

static inline uint64_t frame_callers_sp(const uint64_t *frame)
{
	return frame_address(frame) + (2 + ((uint64_t)frame >> SYSTEM_TAG_SHIFT)) * sizeof(*frame);
}
