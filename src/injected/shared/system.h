/*
 * The kernel, reached directly: this leaves errno alone, and meets no hook or cancellation point.
 *
 * The processor's own header gives:
 * - PAGE_SIZE, which need not be a constant, and its bounds MIN_PAGE_SIZE and MAX_PAGE_SIZE;
 * - system_call_unchecked(), whose failure is a negative errno;
 * - system_thread_pointer(), which lies just above the stack of a thread of the C library's, and
 *   system_stack_pointer();
 * - system_pause(), for a loop that spins, and system_copy_forwards() and system_fill();
 * - system_set_if_null(), between whose steps no signal can come. It orders nothing;
 * - system_wipe_copies(), which removes the copies of a pointer that calls have just left below the
 *   stack pointer and in scratch registers;
 * - system_take_kept_vectors(), for the SYSTEM_KEPT_VECTORS that a call must leave unchanged;
 * - THIS_FRAME, with frame_address() and frame_callers_sp();
 * - address_of(), which takes the tag off a pointer, and the width of addresses.
 */
#pragma once

#include <errno.h>
#include <linux/futex.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>

#include "injected/shared/clock.h"
#include "injected/shared/filters.h"

#if defined(__x86_64__)
#include "injected/shared/system_x86_64.h"
#elif defined(__aarch64__)
#include "injected/shared/system_aarch64.h"
#else
#error "Tally cannot run inside a program on this architecture"
#endif

#define LENGTH_OF(array) (sizeof(array) / sizeof(*(array)))
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

/* The host of our code sets it before it joins. To be read as PAGE_SIZE. */
extern long system_page_size __attribute__((visibility("hidden")));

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
		address >= MIN_PAGE_SIZE ? system_compare_word(address & -4, rare_value) : -EFAULT;
	return !result || result == -EAGAIN;
}

static inline uint64_t page_start(uint64_t address)
{
	return address & -PAGE_SIZE;
}

static inline uint64_t page_offset(uint64_t address)
{
	return address & (PAGE_SIZE - 1);
}

static inline uint64_t page_end(uint64_t address)
{
	return page_start(address + PAGE_SIZE - 1);
}

static inline bool system_can_read_all(uint64_t address, size_t size)
{
	for (uint64_t page = page_start(address);
	     page - page_start(address) < page_offset(address) + size; page += PAGE_SIZE) {
		if (!system_can_read(page))
			return false;
	}
	return true;
}

/*
 * THIS_FRAME is the frame of the function that uses it: its caller's frame pointer, then the return
 * address. It can be read as it is, but only frame_address() can be compared with other addresses.
 */

/* After a last call that was given THIS_FRAME, which must not become a jump. */
#define KEEP_FRAME() __asm__ volatile("")

/* Calls function(argument) on the stack that ends at `top`. */
void system_call_on_stack(void *argument, void (*function)(void *), void *top);
