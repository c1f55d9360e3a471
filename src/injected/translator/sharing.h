/*
 * A thread's part in `count --sharing`: it sums up its accesses for the recorder, which compares
 * the threads; see sharing_layout.h. sharing.c keeps the sums and the segments, and
 * sharing_events.c follows the calls that allocate memory or make a thread wait for another.
 *
 * A thread waits for another when it tests a word that the other has set. Both must be outside a
 * busy loop, since a word that is set all the time is what threads fight over. The C library's
 * words do not count, or each lock and each printf() would order the threads as they happened to
 * run.
 */
#pragma once

#include "injected/translator/sharing_blocks.h"
#include "injected/translator/sharing_order.h"
#include "injected/translator/thread.h"

/* What the code around an access shows of it. */
enum access_role {
	ROLE_TESTS = 1 << 0, /* its value is compared */
	ROLE_COUNTS_DOWN =
		1 << 1, /* it is changed, and tested for whether that was the last time */
	ROLE_SETS = 1 << 2,
};

/* What a wait adds to the clock, so that no loop around it is busy. */
#define SHARING_PAUSE (2 * SHARING_BUSY_SPAN)

#define RECENT_TESTS 4
#define KNOWN_SITES 4096
#define TOLD_THINGS 1024

struct recent_test {
	uint64_t address;
	uint64_t busy_until;	      /* unless `sum` has a later time */
	const struct access_sum *sum; /* NULL once it has left the table */
	bool only_tests;
};

/* The outermost call of a function that has an enum function_role. */
struct followed_call {
	enum function_role role;
	uint32_t round;
	uint64_t argument;
	struct block_description block;
};

struct sharing {
	/* Translated code reads these four. */
	uint64_t is_on;	  /* there have been two threads, and this one is outside the allocator */
	uint64_t call_sp; /* at the entry of `call`, or else UINT64_MAX */
	uint64_t bits[SHARING_LINE_SIZE];
	uint64_t
		sites_loop_until[KNOWN_SITES]; /* a site's sums need not be busy before this time */

	const struct thread_state *thread;
	struct sharing_memory *memory;
	uint64_t number; /* by which the recorder knows it, or 0 */
	uint32_t tid;
	uint64_t tid_word;
	bool has_company;
	struct segment_description segment;
	struct vector_clock clock; /* its own lane's time is set only for a release */
	struct followed_call call;
	uint64_t last_semaphore;
	uint64_t last_met_other; /* the time at which it tested a word that another had set */
	uint64_t last_acquired;	 /* no loop that is busy has begun before this time */
	struct recent_test tests[RECENT_TESTS];
	uint32_t test_count;
	struct spare_blocks spares;
	uint64_t sites_busy_until[KNOWN_SITES]; /* as far as the table does not tell */
	uint16_t sites_reports[KNOWN_SITES];	/* calls of sharing_take_access() in this segment */
	uint64_t evictions, skips;
	uint64_t told[TOLD_THINGS]; /* hashes of the blocks and frames that the recorder knows */
	uint32_t used_count;
	uint16_t used[SHARING_TABLE_SIZE]; /* the places of the table */
};

/* What a new thread gets from its parent. */
struct sharing_origin {
	struct vector_clock clock;
	uint64_t tid_word; /* that the kernel clears at its end */
};

/* The struct sharing_memory and then the struct sharing lie at the start of the models' memory. */
#define SHARING_STATE_PLACE page_end(sizeof(struct sharing_memory))
#define SHARING_SIZE (SHARING_STATE_PLACE + page_end(sizeof(struct sharing)))

/* `memory` is zeroed, and `area` need not be the thread's yet. */
struct sharing *sharing_start(struct thread_state *thread, struct area *area, char *memory);
void sharing_end(struct thread_state *thread);

/* Where a site's sum for a line lies in the table. Translated code works out the same. */
static inline uint32_t sharing_site_offset(uint32_t site)
{
	return site * UINT32_C(0x9e3779b1) >> 16 & (SHARING_TABLE_SIZE - 1);
}

static inline size_t sharing_site_index(uint32_t site)
{
	return (site >> SHARING_SITE_SHIFT) % KNOWN_SITES;
}

/* For each access that translated code cannot add to a sum by itself. `now` is its time. */
void sharing_take_access(struct thread_state *thread, uint64_t address, uint32_t site,
			 unsigned roles, uint64_t now);

/* `count` accesses of the site's size, one after the other. */
void sharing_take_sweep(struct sharing *sharing, uint64_t address, uint64_t count, uint32_t site,
			uint64_t *clock);

/* Ends the segment, and begins one with the thread's vector clock. */
void sharing_cut(struct sharing *sharing);

/* Cuts it if counting has been switched or zeroed. */
void sharing_resume(struct thread_state *thread);

/* Both cut it as needed. */
void sharing_release(struct sharing *sharing, uint64_t word, uint64_t now);
void sharing_acquire(struct sharing *sharing, uint64_t word);

void sharing_add_block(struct sharing *sharing, struct block_description *block);

/* Before the thread is made. `arguments` are those of clone(). */
void sharing_prepare_child(struct thread_state *parent, struct thread_state *child,
			   const long arguments[6]);

/* The registers that the routine of model_routines_x86_64.S saves. */
struct probed_registers {
	uint64_t sp, r8, rdi, rsi, rdx, rcx, rax;
};

/* At the entry of a function with a role, and at a return that may be from that. */
void sharing_enter_function(struct thread_state *thread, enum function_role role,
			    const struct probed_registers *registers, uint64_t now);
void sharing_leave_function(struct sharing *sharing, const struct probed_registers *registers);

/* Around a system call. */
void sharing_enter_call(struct thread_state *thread, long number, const long arguments[6]);
void sharing_leave_call(struct thread_state *thread, long number, const long arguments[6],
			long result);
