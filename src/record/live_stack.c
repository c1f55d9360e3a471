#include "record/live_stack.h"

#include <string.h>
#include <sys/uio.h>

#include "os/proc_files.h"

static uint64_t page_of(uint64_t address)
{
	return address & -(uint64_t)LIVE_STACK_PAGE_SIZE;
}

/* NULL if it cannot be read. */
static const uint8_t *find_page(struct live_stack *stack, uint64_t page)
{
	struct live_pages *held = &stack->held;
	size_t slot = 0;
	while (slot < held->count && held->addresses[slot] != page)
		slot++;
	if (slot == held->count) {
		stack->miss_count++;
		if (slot == LIVE_STACK_PAGES)
			slot = stack->miss_count % LIVE_STACK_PAGES;
		if (!proc_files_read_memory(stack->tid, page, stack->pages[slot],
					    LIVE_STACK_PAGE_SIZE))
			return NULL;
		held->count = MAX(held->count, slot + 1);
		held->addresses[slot] = page;
		if (stack->copy.view.bytes == stack->pages[slot])
			stack->copy.view.size = 0;
	}
	stack->is_used[slot] = true;
	return stack->pages[slot];
}

bool live_stack_read(struct live_stack *stack, uint64_t address, void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		const uint8_t *page = find_page(stack, page_of(address + done));
		if (!page)
			return false;
		size_t offset = (address + done) % LIVE_STACK_PAGE_SIZE;
		size_t part = MIN(size - done, LIVE_STACK_PAGE_SIZE - offset);
		memcpy((uint8_t *)bytes + done, page + offset, part);
		done += part;
	}
	return true;
}

static bool move_window(struct memory_view *view, uint64_t address, uint64_t *word)
{
	struct live_stack *stack = (struct live_stack *)view;
	view->start = page_of(address);
	view->bytes = find_page(stack, view->start);
	view->size = view->bytes ? LIVE_STACK_PAGE_SIZE : 0;
	return view->bytes && live_stack_read(stack, address, word, sizeof(*word));
}

void live_stack_init(struct live_stack *stack, uint32_t tid)
{
	stack->copy = (struct stack_copy){ .view.read_outside = move_window,
					   .reason_if_short = CUT_WAIT_WITHOUT_STACK };
	stack->tid = tid;
	stack->miss_count = stack->held.count = 0;
	memset(stack->is_used, 0, sizeof(stack->is_used));
}

bool live_stack_copy_ahead(struct live_stack *stack, uint64_t sp, const struct live_pages *others)
{
	uint64_t *addresses = stack->held.addresses;
	size_t count = 0;
	addresses[count++] = page_of(sp);
	for (size_t i = 0; i < others->count && count < LIVE_STACK_PAGES; i++) {
		if (others->addresses[i] != page_of(sp))
			addresses[count++] = others->addresses[i];
	}
	struct iovec theirs[LIVE_STACK_PAGES];
	for (size_t i = 0; i < count; i++)
		theirs[i] = (struct iovec){ .iov_base = (void *)addresses[i],
					    .iov_len = LIVE_STACK_PAGE_SIZE };
	struct iovec ours = { .iov_base = stack->pages, .iov_len = count * LIVE_STACK_PAGE_SIZE };
	ssize_t size = process_vm_readv((pid_t)stack->tid, &ours, 1, theirs, count, 0);
	stack->held.count = MAX(size, 0) / LIVE_STACK_PAGE_SIZE;
	return size > 0;
}

void live_stack_list_used(const struct live_stack *stack, struct live_pages *used)
{
	used->count = 0;
	for (size_t slot = 0; slot < stack->held.count; slot++) {
		if (stack->is_used[slot])
			used->addresses[used->count++] = stack->held.addresses[slot];
	}
}
