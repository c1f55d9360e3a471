#include "injected/agent/handle.h"

#include "injected/agent/block_table.h"
#include "injected/agent/ledger.h"

static uint64_t address_for(enum agent_resource resource, uint64_t number)
{
	return resource == RESOURCE_FD ? number << BLOCK_STRIDE_BITS : number;
}

void handle_close(struct thread *thread, enum agent_resource resource, uint64_t number)
{
	union agent_block entry = block_table_take(resource, address_for(resource, number));
	if (entry.word)
		ledger_release(thread, resource, entry.row, (struct weight){ entry.size, 1 });
}

void handle_open(struct thread *thread, enum agent_resource resource, uint64_t number,
		 uint64_t size, const uint64_t *frame)
{
	handle_close(thread, resource, number);
	union agent_block *place = block_table_place(resource, address_for(resource, number));
	if (!place) {
		ledger_count_dropped();
		return;
	}
	struct row_key key = { stack_memo_find(thread, frame), ROW_OWN, .resource = resource };
	union agent_block entry = { .row = ledger_find_row(thread, key),
				    .size = size < BLOCK_MAX_SIZE ? size : BLOCK_MAX_SIZE };
	if (!entry.row)
		return;
	*place = entry;
	ledger_acquire(thread, resource, ledger_row(entry.row), (struct weight){ entry.size, 1 });
}
