#include "injected/agent/stack_memo.h"

#include "injected/agent/stack_memo_unwind.h"

#define FIRST_CAPACITY 128
#define WORDS_PER_FRAME 2

static size_t size_for(size_t capacity)
{
	return (sizeof(struct shortcut) << SHORTCUT_BITS) +
	       capacity * (sizeof(struct known_frame) + sizeof(uint64_t) +
			   sizeof(struct new_frame) + WORDS_PER_FRAME * sizeof(struct stack_word));
}

static bool grow(struct stack_memo *memo)
{
	size_t capacity = memo->capacity ? 4 * memo->capacity : FIRST_CAPACITY;
	struct known_frame *frames = process_map(size_for(capacity));
	if (!frames)
		return false;
	if (memo->frames)
		process_unmap(memo->frames, size_for(memo->capacity));
	*memo = (struct stack_memo){ .frames = frames, .capacity = capacity };
	memo->paths = (uint64_t *)(frames + capacity);
	memo->new_frames = (struct new_frame *)(memo->paths + capacity);
	memo->words = (struct stack_word *)(memo->new_frames + capacity);
	memo->shortcuts = (struct shortcut *)(memo->words + WORDS_PER_FRAME * capacity);
	frames[0] = (struct known_frame){ .sp = UINT64_MAX, .node = ROOT_ENTRY };
	memo->paths[0] = node_path_of_root(ROOT_ENTRY);
	return true;
}

uint32_t stack_memo_find(struct thread *thread, const uint64_t *frame)
{
	/* A coroutine's stack may be gone by the next time, so no word of it may be re-read. */
	bool can_go_on = (likely(range_holds(thread->stack, frame_address(frame))) ||
			  thread_owns_stack_at(thread, frame_address(frame))) &&
			 (likely(thread->memo.frames) || grow(&thread->memo));
	while (can_go_on) {
		uint32_t node = 0;
		bool had_python = process_has_python();
		enum outcome outcome = unwind(thread, frame, true, !had_python, &node);
		if (likely(outcome == FOUND)) {
			thread->memo.last_node = node;
			if (!process_has_python())
				return node;
			return had_python ? python_memo_add(thread, node) : walk_from_hook(thread);
		}
		can_go_on = outcome == NEEDS_ROOM && grow(&thread->memo);
	}
	return walk_from_hook(thread);
}
