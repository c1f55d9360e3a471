/* A lock that needs no C library. Zero is unlocked. */
#pragma once

#include <linux/futex.h>

#include "injected/shared/system.h"

#define LOCK_SPINS 100

enum {
	UNLOCKED,
	LOCKED,
	CONTENDED
};

static inline void lock_take(uint32_t *lock)
{
	for (int i = 0; i < LOCK_SPINS; i++) {
		uint32_t expected = UNLOCKED;
		if (__atomic_compare_exchange_n(lock, &expected, LOCKED, false, __ATOMIC_SEQ_CST,
						__ATOMIC_RELAXED))
			return;
		system_pause();
	}
	while (__atomic_exchange_n(lock, CONTENDED, __ATOMIC_SEQ_CST) != UNLOCKED)
		system_call(futex, lock, FUTEX_WAIT_PRIVATE, CONTENDED);
}

static inline void lock_release(uint32_t *lock)
{
	if (__atomic_exchange_n(lock, UNLOCKED, __ATOMIC_SEQ_CST) == CONTENDED)
		system_call(futex, lock, FUTEX_WAKE_PRIVATE, 1);
}
