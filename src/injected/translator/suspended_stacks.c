#include "injected/translator/suspended_stacks.h"

#include <string.h>

#include "injected/shared/lock.h"
#include "injected/translator/memory.h"
#include "injected/translator/recorder.h"

#define MAX_SUSPENDED (1 << 16)
/* Coroutines can have their stacks inside another's. */
#define MAX_TRIED 4

static uint32_t lock;
static struct suspended_stack suspended[MAX_SUSPENDED]; /* by `low` */
static size_t suspended_count;
static size_t next_evicted;
static bool has_evicted;
static void *unused_frames[32]; /* lists, by the power of 2 that they hold */

void suspended_stacks_lock(void)
{
	lock_take(&lock);
}

void suspended_stacks_unlock(void)
{
	lock_release(&lock);
}

static unsigned size_class_for(size_t count)
{
	return count <= 4 ? 2 : 64 - __builtin_clzl(count - 1);
}

static struct frame_state *allocate_frames(size_t count)
{
	void **list = &unused_frames[size_class_for(count)];
	void *frames = *list;
	if (frames) {
		*list = *(void **)frames;
		return frames;
	}
	translation_lock();
	frames = arena_allocate(sizeof(struct frame_state) << size_class_for(count));
	translation_unlock();
	return frames;
}

static void free_frames(const struct suspended_stack *stack)
{
	void **list = &unused_frames[size_class_for(stack->count)];
	*(void **)stack->frames = *list;
	*list = stack->frames;
}

static size_t count_up_to(uint64_t sp)
{
	size_t low = 0;
	for (size_t high = suspended_count; low < high;) {
		size_t middle = (low + high) / 2;
		if (suspended[middle].low <= sp)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void remove_at(size_t at)
{
	memmove(&suspended[at], &suspended[at + 1], (--suspended_count - at) * sizeof(*suspended));
}

void suspended_stacks_add(const struct frame_state *frames, size_t count, uint64_t low,
			  bool is_in_handler)
{
	suspended_stacks_lock();
	bool is_first_loss = suspended_count == MAX_SUSPENDED && !has_evicted;
	if (suspended_count == MAX_SUSPENDED) {
		has_evicted = true;
		next_evicted = (next_evicted + 1) % MAX_SUSPENDED;
		free_frames(&suspended[next_evicted]);
		remove_at(next_evicted);
	}
	size_t at = count_up_to(low);
	if (at && suspended[at - 1].low == low)
		free_frames(&suspended[--at]);
	else
		memmove(&suspended[at + 1], &suspended[at],
			(suspended_count++ - at) * sizeof(*suspended));
	suspended[at] =
		(struct suspended_stack){ low, allocate_frames(count), count, is_in_handler };
	memcpy(suspended[at].frames, frames, count * sizeof(*frames));
	suspended_stacks_unlock();
	if (is_first_loss)
		recorder_report_loss(
			"over 65,536 coroutines were left waiting, so the inclusive costs of some may be too low",
			0);
}

bool suspended_stacks_take(uint64_t sp, suspended_stacks_test *test, const void *context,
			   struct suspended_stack *stack)
{
	if (!__atomic_load_n(&suspended_count, __ATOMIC_RELAXED))
		return false;
	suspended_stacks_lock();
	bool is_found = false;
	for (size_t at = count_up_to(sp), tried = 0; at && !is_found && tried < MAX_TRIED;
	     tried++) {
		*stack = suspended[--at];
		is_found = test(stack, context);
		if (is_found)
			remove_at(at);
	}
	suspended_stacks_unlock();
	return is_found;
}

void suspended_stacks_release(const struct suspended_stack *stack)
{
	suspended_stacks_lock();
	free_frames(stack);
	suspended_stacks_unlock();
}
