/* The kernel, reached directly: this leaves errno alone, and meets no hook or cancellation point.
 */
#pragma once

#include <errno.h>
#include <linux/audit.h>
#include <linux/futex.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>

#include "injected/shared/clock.h"
#include "injected/shared/filters.h"

#define PAGE_SIZE 4096
#define SYSTEM_AUDIT_ARCHITECTURE AUDIT_ARCH_X86_64
#define SYSTEM_VDSO_CLOCK "__vdso_clock_gettime"
#define LENGTH_OF(array) (sizeof(array) / sizeof(*(array)))
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

/* A failure is a negative errno. */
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

/* Apart, so that the array is in no caller's frame. Some of those lie on the program's stack. */
static __attribute__((noinline, cold, unused)) bool
system_filters_allow(long number, long a, long b, long c, long d, long e, long f)
{
	return filters_allow(number, (const long[]){ a, b, c, d, e, f });
}

static inline bool system_allows(long number, long a, long b, long c, long d, long e, long f)
{
	return likely(!filters.are_in_force) || system_filters_allow(number, a, b, c, d, e, f);
}

static inline long system_call_6(long number, long a, long b, long c, long d, long e, long f)
{
	return system_allows(number, a, b, c, d, e, f)
		       ? system_call_unchecked(number, a, b, c, d, e, f)
		       : -EPERM;
}

#define SYSTEM_PADDED(function, number, a, b, c, d, e, f, ...) \
	function(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

/* One of our own. If a seccomp filter of the program's forbids it, it is not made, and fails. */
#define system_call(name, ...) \
	SYSTEM_PADDED(system_call_6, SYS_##name, ##__VA_ARGS__, 0, 0, 0, 0, 0, 0)
#define system_may_call(name, ...) \
	SYSTEM_PADDED(system_allows, SYS_##name, ##__VA_ARGS__, 0, 0, 0, 0, 0, 0)

/* One that the program has asked for, and whose consequences are its own. */
#define system_call_for_program(name, ...) \
	SYSTEM_PADDED(system_call_unchecked, SYS_##name, ##__VA_ARGS__, 0, 0, 0, 0, 0, 0)

/* Whether the word at `address` is `value`: 0 or -EAGAIN; or -EFAULT, where reading would crash. */
static inline long system_compare_word(uint64_t address, uint32_t value)
{
	long result =
		system_call(futex, address, FUTEX_WAIT_PRIVATE, value, &(struct timespec){ 0 });
	return result == -ETIMEDOUT || result == -EINTR ? 0 : result;
}

static inline bool system_can_read(uint64_t address)
{
	const uint32_t rare_value = 0x8d1f5a37;
	long result =
		address >= PAGE_SIZE ? system_compare_word(address & -4, rare_value) : -EFAULT;
	return !result || result == -EAGAIN;
}

static inline uint64_t page_start(uint64_t address)
{
	return address & -PAGE_SIZE;
}

static inline uint64_t page_end(uint64_t address)
{
	return page_start(address + PAGE_SIZE - 1);
}

static inline bool system_can_read_all(uint64_t address, size_t size)
{
	for (uint64_t page = page_start(address);
	     page - page_start(address) < address % PAGE_SIZE + size; page += PAGE_SIZE) {
		if (!system_can_read(page))
			return false;
	}
	return true;
}

/* The C library keeps a thread's descriptor here, just above its stack. */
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

/*
 * Removes the copies of `pointer` that calls have just left in the 256 bytes below the stack
 * pointer and in scratch registers. Only for a function that keeps nothing in its red zone.
 */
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

/* The frame of the function that uses it: its caller's frame pointer, then the return address. */
#define THIS_FRAME ((const uint64_t *)__builtin_frame_address(0))

/* After a last call that was given THIS_FRAME, which must not become a jump. */
#define KEEP_FRAME() __asm__ volatile("")

/* Calls function(argument) on the stack that ends at `top`. */
void system_call_on_stack(void *argument, void (*function)(void *), void *top);
