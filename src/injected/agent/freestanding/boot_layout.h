/*
 * The freestanding agent needs no loader, C library or thread-local storage, so the recorder can
 * map it into a program that is running, static or built on musl. The recorder finds the variables
 * below, and `places`, `member`, `heritage`, `filters`, `patch_table` and `system_page_size`, by
 * their symbols.
 *
 * Its code stays mapped after detaching, since a thread may still return into it, and the next
 * recorder uses it again. All variables that start as zeros are then cleared.
 */
#pragma once

#include <stdint.h>

#include "injected/shared/protocol.h"

struct agent_boot {
	uint32_t session; /* 0 while hooks only pass calls on */
	uint32_t last_session;
	uint32_t has_descriptors; /* each thread's pointer leads to a word that holds it */
	uint32_t features;	  /* of enum agent_feature, for a process that has not joined yet */
	uint64_t scratch[8];	  /* for the arguments of the calls that the recorder has us make */
	uint64_t vdso;
	uint64_t program_entry; /* where boot_entry() goes on */
};

/* `thread_slots` has this many, of which `thread_slot_count` follow the first and are in use. */
#define BOOT_SLOT_COUNT (1 << 15)
#define BOOT_SLOT_SIZE 256

struct slot_header {
	uint64_t key;
	const volatile int32_t *id; /* holds `tid` while the thread lives */
	int32_t tid;
	int32_t pid;
	uint32_t table_uses; /* see session.h */
};

#define BOOT_MAX_REGIONS (1 << 17)

/* `regions`: the memory that this process's agent has mapped. A fork gets neither. */
struct agent_regions {
	uint64_t count;
	struct link_range ranges[BOOT_MAX_REGIONS]; /* empty once it is unmapped */
};
