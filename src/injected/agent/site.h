/* The places in the code that stacks pass through, and the way from each to its caller. */
#pragma once

#include "injected/agent/process.h"
#include "injected/agent/site_step.h"
#include "unwind/walk.h"

#define SITE_MAX_ADDRESS ((UINT64_C(1) << 57) - 1)

struct site {
	uint32_t id; /* 0 if the log was full */
	struct unwind_rule rule;
	uint32_t flags;	     /* enum frame_flags */
	int32_t method_slot; /* see generated_code.h */
};

union site_step site_step_slowly(uint64_t return_address);

/* All zeros if it is not known yet. */
static inline union site_step site_step_find(uint64_t return_address)
{
	return (union site_step){ key_map_find(&process.sites, return_address) };
}

static inline union site_step site_step_at(uint64_t return_address)
{
	union site_step step = site_step_find(return_address);
	return likely(step.word) ? step : site_step_slowly(return_address);
}

/* NULL if there is no code. */
const struct site *site_at(uint64_t pc, bool is_return);

/* For a site with RULE_FULL. */
enum unwind_status site_step_full(uint64_t address, struct registers *registers,
				  struct memory_view *memory);

/* Fails if the code cannot be read. `size` is less than a page. */
bool site_read_code(uint64_t address, uint8_t *bytes, size_t size);

/* It may if the code cannot be read. */
bool site_may_follow_call(uint64_t pc);

/* With the lock held. Other code lies there now, or none. */
void site_forget(struct address_range range);

/* With the lock held. The next stack through this address in generated code gets a new site. */
void site_forget_generated(uint64_t pc);
