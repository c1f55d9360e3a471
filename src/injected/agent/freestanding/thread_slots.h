/*
 * The way to a thread's slot, which thread_slots.c describes. Only thread.h includes this. The
 * processor's own header gives:
 * - thread_slot(), whose result is the same for all of a call, so that each function asks once;
 * - thread_slot_descriptor(), the thread pointer if that is the thread's own, and otherwise 0.
 */
#pragma once

#define SLOT_INDEX_BITS 15
#define SLOT_HASH_FACTOR UINT64_C(0x9e3779b97f4a7c15)

extern struct thread_slot thread_slots[BOOT_SLOT_COUNT + 1] __attribute__((visibility("hidden")));
extern uint16_t thread_slot_numbers[1 << SLOT_INDEX_BITS] __attribute__((visibility("hidden")));

static inline size_t thread_slot_hash(uint64_t key)
{
	return key * SLOT_HASH_FACTOR >> (64 - SLOT_INDEX_BITS);
}

/* Another thread may be taking over a slot whose thread has ended. It changes the key first. */
static inline bool thread_slot_is_own(const struct slot_header *header, uint64_t key)
{
	return __atomic_load_n(&header->key, __ATOMIC_RELAXED) == key &&
	       *__atomic_load_n(&header->id, __ATOMIC_ACQUIRE) ==
		       __atomic_load_n(&header->tid, __ATOMIC_ACQUIRE) &&
	       __atomic_load_n(&header->key, __ATOMIC_RELAXED) == key;
}

/* The slow way. */
struct thread_slot *thread_slot_find_or_claim(void);

#if defined(__x86_64__)
#include "injected/agent/freestanding/thread_slots_x86_64.h"
#elif defined(__aarch64__)
#include "injected/agent/freestanding/thread_slots_aarch64.h"
#endif
