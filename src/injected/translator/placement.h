/*
 * Chooses the program's addresses in the kernel's place, so that they are the same everywhere:
 * containers forbid switching off randomisation, and kernels differ in how they align mappings.
 */
#pragma once

#include "injected/translator/thread.h"

/* All of it lies below where the kernel puts us, and where the sanitizers allow a program. */
#define PLACED_AT(gibibytes) (UINT64_C(0x550000000000) + ((uint64_t)(gibibytes) << 30))
/* The stack comes first, since the C library reads /proc/self/maps up to its line. */
#define PLACED_STACK PLACED_AT(16)
#define PLACED_STRINGS PLACED_AT(17)
#define PLACED_HEAP PLACED_AT(20)
#define PLACED_CODE_CACHE PLACED_AT(84)
/* They go upwards, so that mremap() can mostly grow one where it is, with its lines still cached.
 */
#define PLACED_MAPPINGS PLACED_AT(85)
#define PLACED_END PLACED_AT(336)

/* The lowest free range of this size, which is then taken; or 0 if the kernel is to choose. */
uint64_t placement_take(uint64_t size);

/* The system calls. They do no more than make the call, unless addresses are fixed. */
long placement_map(struct thread_state *thread, const long arguments[6]);
long placement_unmap(struct thread_state *thread, const long arguments[6]);
long placement_remap(struct thread_state *thread, const long arguments[6]);
long placement_set_break(uint64_t wanted);
