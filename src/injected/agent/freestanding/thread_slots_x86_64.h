/* The part of thread_slots.h that is particular to x86-64. */
#pragma once

#include <asm/prctl.h>

#include "injected/agent/saved_registers.h"

/* To read the pointer faults until there is a descriptor. Go's does not start with its address. */
static inline uint64_t thread_slot_descriptor(void)
{
	uint64_t base = 0;
	if (!boot.has_descriptors && !system_call(arch_prctl, ARCH_GET_FS, &base) &&
	    system_can_read(base) && *(const uint64_t *)base == base)
		boot.has_descriptors = true;
	return boot.has_descriptors ? system_thread_pointer() : 0;
}

/*
 * The slow way keeps every register, and the compiler sees that, so callers put none on the stack
 * for it.
 */
static __attribute__((const, noinline, unused)) struct thread_slot *thread_slot(void)
{
	struct thread_slot *slot;
	register uint64_t key __asm__("r10");
	register uint64_t spare __asm__("r11");
	__asm__("cmpl $0, boot+%c[has_descriptors](%%rip)\n"
		"je 2f\n"
		"mov %%fs:0, %[key]\n"
		"movabs %[factor], %[slot]\n"
		"imul %[key], %[slot]\n"
		"shr %[shift], %[slot]\n"
		"lea thread_slot_numbers(%%rip), %[spare]\n"
		"movzwl (%[spare], %[slot], 2), %k[slot]\n"
		"shl %[size_bits], %[slot]\n"
		"lea thread_slots(%%rip), %[spare]\n"
		"add %[spare], %[slot]\n"
		"cmp %[key], %c[key_at](%[slot])\n"
		"jne 2f\n"
		"mov %c[id_at](%[slot]), %[spare]\n"
		"mov (%[spare]), %k[spare]\n"
		"cmp %k[spare], %c[tid_at](%[slot])\n"
		"je 1f\n"
		"2: lea -%c[red_zone](%%rsp), %%rsp\n"
		"call thread_slot_find_entry\n"
		"lea %c[red_zone](%%rsp), %%rsp\n"
		"1:"
		: [slot] "=&a"(slot), [key] "=&r"(key), [spare] "=&r"(spare)
		: [has_descriptors] "i"(offsetof(struct agent_boot, has_descriptors)),
		  [factor] "i"(SLOT_HASH_FACTOR), [shift] "i"(64 - SLOT_INDEX_BITS),
		  [size_bits] "i"(__builtin_ctz(BOOT_SLOT_SIZE)),
		  [key_at] "i"(offsetof(struct slot_header, key)),
		  [id_at] "i"(offsetof(struct slot_header, id)),
		  [tid_at] "i"(offsetof(struct slot_header, tid)), [red_zone] "i"(SAVED_RED_ZONE));
	return slot;
}
