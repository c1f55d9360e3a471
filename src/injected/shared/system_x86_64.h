/* The kernel, reached directly: this leaves errno alone, and meets no hook or cancellation point.
 */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>

#define PAGE_SIZE 4096
#define LENGTH_OF(array) (sizeof(array) / sizeof(*(array)))
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

/* A failure is a negative errno. */
static inline long system_call_6(long number, long a, long b, long c, long d, long e, long f)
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

#define system_call_padded(number, a, b, c, d, e, f, ...) \
	system_call_6(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
#define system_call(name, ...) system_call_padded(SYS_##name, ##__VA_ARGS__, 0, 0, 0, 0, 0, 0)

static inline int64_t system_now(void)
{
	struct timespec now = { 0 };
	system_call(clock_gettime, CLOCK_MONOTONIC, &now);
	return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

/* The kernel reads the signal set before it finds fault with the first argument. */
static inline bool system_can_read(uint64_t address)
{
	return address >= PAGE_SIZE && system_call(rt_sigprocmask, -1, address, 0, 8) == -EINVAL;
}

static inline uint64_t page_start(uint64_t address)
{
	return address & -PAGE_SIZE;
}

static inline uint64_t page_end(uint64_t address)
{
	return page_start(address + PAGE_SIZE - 1);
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

/* The frame of the function that uses it: its caller's frame pointer, then the return address. */
#define THIS_FRAME ((const uint64_t *)__builtin_frame_address(0))

/* After a last call that was given THIS_FRAME, which must not become a jump. */
#define KEEP_FRAME() __asm__ volatile("")

/* Calls function(argument) on the stack that ends at `top`. */
void system_call_on_stack(void *argument, void (*function)(void *), void *top);
