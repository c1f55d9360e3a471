/*
 * The memory of a thread that stands still, read page by page as the unwinder needs it. The pages
 * that one walk used can be copied ahead of the next in one call, which is quick enough for a
 * thread that stands still only for microseconds.
 */
#pragma once

#include "record/stack_copy.h"

#define LIVE_STACK_PAGE_SIZE 4096
#define LIVE_STACK_PAGES 48

struct live_pages {
	size_t count;
	uint64_t addresses[LIVE_STACK_PAGES];
};

struct live_stack {
	struct stack_copy copy; /* comes first */
	uint32_t tid;
	size_t miss_count; /* of pages that were not copied ahead */
	struct live_pages held;
	bool is_used[LIVE_STACK_PAGES];
	uint8_t pages[LIVE_STACK_PAGES][LIVE_STACK_PAGE_SIZE];
};

void live_stack_init(struct live_stack *stack, uint32_t tid);

/* Copies the page at `sp`, and `others` as far as they exist. Fails with errno. */
bool live_stack_copy_ahead(struct live_stack *stack, uint64_t sp, const struct live_pages *others);
void live_stack_list_used(const struct live_stack *stack, struct live_pages *used);

bool live_stack_read(struct live_stack *stack, uint64_t address, void *bytes, size_t size);
