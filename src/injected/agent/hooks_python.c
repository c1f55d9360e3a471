#include "injected/agent/small_frames.h"

#include "injected/agent/hooks_python.h"

#include "injected/agent/hooks_patched.h"
#include "injected/agent/patches.h"
#include "injected/agent/python.h"
#include "injected/agent/session.h"

uint32_t python_stamps[PYTHON_STAMP_COUNT];

/* A block can be smaller than an object's head, so one at the end of a page is not read. */
static inline void notice_free(uint64_t block)
{
	uint64_t code_type = __atomic_load_n(&process.python_code_type, __ATOMIC_ACQUIRE);
	uint64_t type = block + process.python.layout.object_type;
	if (!code_type || !block ||
	    (page_start(type) == page_start(block) && *(const uint64_t *)type != code_type))
		return;
	__atomic_fetch_add(python_stamp_of(block), 1, __ATOMIC_RELAXED);
	/* An interpreter that ends always frees code, but it may allocate nothing that is sampled.
	 */
	if (python_is_ending())
		process.python_era++;
}

/* The interpreter has read the hook's address, which another thread may just have put there. */
#define PATCH(kind, n) (__atomic_thread_fence(__ATOMIC_ACQUIRE), &patch_table.swaps[kind][n].patch)

#define DEFINE_HOOKS(n)                                                                       \
	uint64_t python_malloc_##n(uint64_t context, uint64_t size, uint64_t unused)          \
	{                                                                                     \
		return patched_python_malloc(context, size, 0, 0, 0, PATCH(SWAP_MALLOC, n));  \
	}                                                                                     \
	uint64_t python_calloc_##n(uint64_t context, uint64_t count, uint64_t size)           \
	{                                                                                     \
		return patched_any_shape(context, count, size, 0, 0, PATCH(SWAP_CALLOC, n));  \
	}                                                                                     \
	uint64_t python_realloc_##n(uint64_t context, uint64_t block, uint64_t size)          \
	{                                                                                     \
		return patched_any_shape(context, block, size, 0, 0, PATCH(SWAP_REALLOC, n)); \
	}                                                                                     \
	uint64_t python_free_##n(uint64_t context, uint64_t block, uint64_t unused)           \
	{                                                                                     \
		notice_free(block);                                                           \
		return patched_python_free(context, block, 0, 0, 0, PATCH(SWAP_FREE, n));     \
	}

DEFINE_HOOKS(0)
DEFINE_HOOKS(1)
DEFINE_HOOKS(2)
DEFINE_HOOKS(3)

bool hooks_python_are_installed(void)
{
	for (size_t i = 0; i < SWAPPED_TABLES; i++) {
		for (enum swap_kind kind = 0; kind < SWAP_KINDS; kind++) {
			uint64_t table = patch_table.swapped_tables[i];
			if (!table || !swap_find(&patch_table, kind,
						 *(const uint64_t *)swap_place(table, kind)))
				return false;
		}
	}
	return true;
}

/* In a static program that has yet to relocate itself, it does not. */
static bool holds_functions(uint64_t table)
{
	bool is_sound = system_can_read_all(table, swap_place(0, SWAP_KINDS));
	for (enum swap_kind kind = 0; is_sound && kind < SWAP_KINDS; kind++)
		is_sound = system_can_read(*(const uint64_t *)swap_place(table, kind));
	return is_sound;
}

void hooks_python_install(void)
{
	if (!(process.settings.features & AGENT_HEAP))
		return;
	for (size_t i = 0; i < SWAPPED_TABLES && session_current(); i++) {
		uint64_t table = process.python.allocators[i];
		if (!holds_functions(table))
			continue;
		patch_table.swapped_tables[i] = table;
		/* Backwards, so that no block is counted whose end would not be. */
		for (enum swap_kind kind = SWAP_KINDS; kind--;) {
			uint64_t *place = (uint64_t *)swap_place(table, kind), function = *place;
			const struct swap *swap = swap_prepare(&patch_table, kind, function);
			if (swap)
				__atomic_compare_exchange_n(place, &function, swap->hook, false,
							    __ATOMIC_RELEASE, __ATOMIC_RELAXED);
		}
	}
	process.shared->lacks_python_hooks = !hooks_python_are_installed();
}

void hooks_python_forget(void)
{
	for (size_t i = 0; i < SWAPPED_TABLES; i++)
		patch_table.swapped_tables[i] = 0;
}
