/*
 * A thread's simulated caches and branch predictors, and the events that they raise. Their memory
 * lies just below the thread's area, and is the same for both of its areas.
 */
#pragma once

#include "injected/translator/caches.h"
#include "injected/translator/thread.h"

/* Why translated code calls ROUTINE_SHARING. Roles lie in the bits above. */
enum sharing_probe {
	SHARING_PROBE_ACCESS,
	SHARING_PROBE_ENTRY,
	SHARING_PROBE_RETURN,
};

#define SHARING_PROBE_BITS 2

struct probed_registers;

/* The routines that translated code calls have a stack that ends here. */
struct models {
	/* By the low 7 bits of a branch's address, and the last 7 outcomes. Taken is from 2 on. */
	uint8_t branch_counters[BRANCH_PLACES][BRANCH_HISTORIES];
	uint64_t last_targets[INDIRECT_PLACES];
	uint64_t history;
	uint64_t (*miss)(struct models *models, uint64_t address, uint32_t site, enum event event,
			 uint64_t clock, struct area *area);
	void (*share)(const struct probed_registers *registers, uint64_t address, uint32_t probe,
		      uint32_t site, uint64_t clock, struct thread_state *thread);
	struct caches caches;
	uint32_t switch_count;
};

/* What must be left free below an area; 0 if there are no events. */
size_t models_memory_size(void);

/* Gives an area the thread's models, which the first one makes. */
void models_attach(struct thread_state *thread, struct area *area);

/* Before translated code goes on. */
void models_resume(struct thread_state *thread);

/* Adds to an event of the last of a trace's first `executed` instructions. */
void models_count(struct thread_state *thread, const struct trace *trace, unsigned executed,
		  enum event event, int64_t amount);

static inline void models_count_accesses(struct thread_state *thread, struct accesses accesses)
{
	thread->area->events[EVENT_READS] += accesses.reads;
	thread->area->events[EVENT_WRITES] += accesses.writes;
}

/* The string instruction that ends a trace has just made these iterations. */
void models_repeat(struct thread_state *thread, const struct trace *trace, uint64_t iterations,
		   bool has_run_out);

bool models_hold_stack(const struct thread_state *thread, uint64_t sp);
