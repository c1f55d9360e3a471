#include "injected/translator/goroutines.h"

#include <string.h>

#include "injected/shared/key_map.h"
#include "injected/translator/frames.h"
#include "injected/translator/recorder.h"

/* A quarter of the arena, which ends the process when it is full. */
#define MAX_BYTES (512 << 20)
#define SPARE_FRAMES 4

struct goroutine {
	uint32_t capacity;
	uint32_t count; /* 0 while it runs */
	bool is_collecting;
	struct frame_state frames[];
};

static struct key_map by_address;
static size_t used_bytes;

void goroutines_start(void)
{
	key_map_init(&by_address);
}

static struct goroutine *find(uint64_t address)
{
	uint64_t found = address ? key_map_find(&by_address, address) : 0;
	if (found || !address)
		return (struct goroutine *)found;
	translation_lock();
	found = key_map_find(&by_address, address);
	translation_unlock();
	return (struct goroutine *)found;
}

/* Returns NULL if there is no room. */
static struct goroutine *with_room(uint64_t address, size_t count)
{
	struct goroutine *goroutine = find(address);
	if (!address || (goroutine && goroutine->capacity >= count))
		return goroutine;
	size_t capacity = goroutine ? 2 * count : count + SPARE_FRAMES;
	size_t size = sizeof(*goroutine) + capacity * sizeof(struct frame_state);
	if (goroutine)
		goroutine->count = 0;
	goroutine = NULL;
	translation_lock();
	if (used_bytes + size <= MAX_BYTES) {
		used_bytes += size;
		goroutine = arena_allocate(size);
		goroutine->capacity = capacity;
		key_map_set(&by_address, address, (uint64_t)goroutine);
	}
	translation_unlock();
	return goroutine;
}

static void set_collection(struct thread_state *thread, bool is_collecting)
{
	if (thread->is_collecting != is_collecting)
		thread_toggle_collection(thread);
}

void goroutines_stop(struct thread_state *thread, const struct trace *function)
{
	static bool has_warned;
	size_t count = thread->area->top + 1 - thread->area->root;
	struct goroutine *goroutine = with_room(thread->registers[R14], count);
	if (goroutine) {
		memcpy(goroutine->frames, thread->area->root, count * sizeof(struct frame_state));
		goroutine->count = count;
		goroutine->is_collecting = thread->is_collecting;
	} else if (!has_warned) {
		has_warned = true;
		recorder_report_loss(
			"its goroutines have millions of calls open, so some inclusive costs are too low",
			0);
	}
	/* Growing a stack is a cost of the call that needs it, but the scheduler is a root. */
	if (function->function.flags & FUNCTION_GROWS_STACK)
		return;
	frames_suspend(thread);
	set_collection(thread, recorder.log->collects_at_start);
	frames_begin(thread, thread->registers[RSP], function);
}

void goroutines_resume(struct thread_state *thread, const struct trace *at)
{
	uint64_t sp = thread->registers[RSP];
	struct goroutine *goroutine = find(thread->registers[R14]);
	frames_suspend(thread);
	/* A new goroutine can have the record of one that has ended. */
	if (!goroutine || !goroutine->count || at->function.is_entry) {
		set_collection(thread, recorder.log->collects_at_start);
		frames_begin(thread, sp, at);
		return;
	}
	set_collection(thread, goroutine->is_collecting);
	frames_resume(thread, goroutine->frames, goroutine->count);
	goroutine->count = 0;
	/* It goes on elsewhere than it stopped only to recover from a panic, on the same stack. */
	if (frames_return_address(thread->area->top) == at->pc)
		frames_move(thread, sp);
	frames_unwind(thread, sp);
}
