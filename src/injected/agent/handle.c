#include "injected/agent/small_frames.h"

#include "injected/agent/handle.h"

#include "injected/agent/block_table.h"
#include "injected/agent/ledger.h"

struct handle {
	enum agent_resource resource;
	uint64_t address;
	uint64_t size;
	const uint64_t *frame; /* NULL if it is only closed */
	bool is_untimed_peak;  /* and all else is done */
};

static uint64_t address_for(enum agent_resource resource, uint64_t number)
{
	return resource == RESOURCE_FD ? number << BLOCK_STRIDE_BITS : number;
}

/* Without `may_add`, fails unless the quick way will do. It can then be repeated. */
static inline bool update(struct thread *thread, struct handle *handle, bool may_add)
{
	enum agent_resource resource = handle->resource;
	union agent_block *place = may_add ? block_table_place(resource, handle->address)
					   : block_table_find(resource, handle->address);
	if (!place) {
		if (may_add)
			ledger_count_dropped();
		return false;
	}
	union agent_block entry = *place;
	if (entry.word) {
		uint32_t row = ledger_row_for_release(thread, resource, entry.row, may_add);
		if (!row && !may_add)
			return false;
		place->word = 0;
		ledger_release(thread, resource, row, (struct weight){ entry.size, 1 });
	}
	if (!handle->frame)
		return true;
	entry = (union agent_block){
		.row = ledger_row_for_stack(thread, handle->frame, resource, may_add),
		.size = handle->size < BLOCK_MAX_SIZE ? handle->size : BLOCK_MAX_SIZE
	};
	if (!entry.row)
		return false;
	*place = entry;
	handle->is_untimed_peak = ledger_acquire(thread, resource, ledger_row(entry.row),
						 (struct weight){ entry.size, 1 });
	return !handle->is_untimed_peak;
}

static void update_task(struct thread *thread, void *argument)
{
	struct handle *handle = argument;
	if (!handle->is_untimed_peak)
		update(thread, handle, true);
	if (handle->is_untimed_peak)
		ledger_time_peak(handle->resource);
}

static __attribute__((flatten, noinline)) bool update_quickly(struct handle *handle)
{
	thread_claim_word claim;
	struct thread *thread = thread_claim(&local, &claim);
	if (!thread)
		return false;
	bool is_done = update(thread, handle, false);
	thread_release(thread);
	return is_done;
}

static inline void note(struct handle *handle)
{
	if (!update_quickly(handle))
		thread_run(update_task, handle);
}

void handle_open(enum agent_resource resource, uint64_t number, uint64_t size,
		 const uint64_t *frame)
{
	note(&(struct handle){ .resource = resource,
			       .address = address_for(resource, number),
			       .size = size,
			       .frame = frame });
}

void handle_close(enum agent_resource resource, uint64_t number)
{
	struct handle handle = { .resource = resource, .address = address_for(resource, number) };
	const union agent_block *place = block_table_find(resource, handle.address);
	if (place && place->word)
		note(&handle);
}
