#include "injected/agent/patches.h"

#include "injected/agent/hooks_patched.h"
#include "injected/agent/hooks_python.h"
#include "injected/agent/process.h"
#include "injected/shared/member.h"

#define SWAP(hook, ...)                                         \
	{                                                       \
		(uint64_t) hook, .patch.shape = { __VA_ARGS__ } \
	}
#define SWAPS(name, ...)                                                         \
	{                                                                        \
		SWAP(name##_0, __VA_ARGS__), SWAP(name##_1, __VA_ARGS__),        \
			SWAP(name##_2, __VA_ARGS__), SWAP(name##_3, __VA_ARGS__) \
	}

struct patch_table patch_table = {
	.swaps = { [SWAP_MALLOC] = SWAPS(python_malloc, .size = 2),
		   [SWAP_CALLOC] =
			   SWAPS(python_calloc, .count = 2, .size = 3, .flags = SHAPE_FILLS_BLOCK),
		   [SWAP_REALLOC] = SWAPS(python_realloc, .block = 2, .size = 3),
		   [SWAP_FREE] = SWAPS(python_free, .block = 2) },
	.handlers = { [HANDLER_MALLOC] = (uint64_t)patched_malloc,
		      [HANDLER_FREE] = (uint64_t)patched_free,
		      [HANDLER_GLIBC_MALLOC] = (uint64_t)patched_glibc_malloc,
		      [HANDLER_GLIBC_FREE] = (uint64_t)patched_glibc_free,
		      [HANDLER_CALLOC] = (uint64_t)patched_calloc,
		      [HANDLER_REALLOC] = (uint64_t)patched_realloc,
		      [HANDLER_ANY_SHAPE] = (uint64_t)patched_any_shape,
		      [HANDLER_THROWING] = (uint64_t)patched_throwing,
		      [HANDLER_ROUNDING] = (uint64_t)patched_rounding,
		      [HANDLER_CAREFUL] = (uint64_t)patched_careful_entry,
#ifdef AGENT_IS_FREESTANDING
		      [HANDLER_SYSTEM_CALL] = (uint64_t)patched_system_call_entry,
		      [HANDLER_CHILD] = (uint64_t)patched_child_entry
#endif
	}
};

const struct patch *patches_at(uint64_t address)
{
	size_t count = __atomic_load_n(&patch_table.area_count, __ATOMIC_ACQUIRE);
	for (size_t i = 0; i < count; i++) {
		const struct patch_area *area = &patch_table.areas[i];
		uint64_t index = (address - area->start) / PATCH_SIZE;
		if (index < area->patch_count)
			return (const struct patch *)(area->start + index * PATCH_SIZE);
	}
	return NULL;
}

/* Only we can map an area, and only the recorder can write to it. */
void patches_request(uint64_t address)
{
	struct question question = { .type = REQUEST_PATCHES,
				     .words = { (uint64_t)&patch_table, address } };
	struct link_reply reply;
	while (member_ask(&question, &reply) && reply.words[PATCHES_AREA_SIZE])
		question.words[2] =
			system_call(mmap, reply.words[PATCHES_AREA], reply.words[PATCHES_AREA_SIZE],
				    PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1);
	size_t count = __atomic_load_n(&patch_table.area_count, __ATOMIC_ACQUIRE);
	for (size_t i = 0; i < count; i++) {
		const struct patch *first = (const struct patch *)patch_table.areas[i].start;
		places.allocator_is_patched |= range_holds(places.allocator, first->site);
	}
}
