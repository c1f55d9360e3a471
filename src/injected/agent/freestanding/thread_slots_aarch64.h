/* The part of thread_slots.h that is particular to AArch64. */
#pragma once

/* It is 0 until a C library sets it, and in Go without one. */
static inline uint64_t thread_slot_descriptor(void)
{
	return system_thread_pointer();
}

static __attribute__((const, noinline, unused)) struct thread_slot *thread_slot(void)
{
	uint64_t key = system_thread_pointer();
	struct thread_slot *slot = &thread_slots[__atomic_load_n(
		&thread_slot_numbers[thread_slot_hash(key)], __ATOMIC_RELAXED)];
	return likely(key && thread_slot_is_own(&slot->header, key)) ? slot
								     : thread_slot_find_or_claim();
}
