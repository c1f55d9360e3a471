#include "injected/agent/large_block.h"

#include <string.h>

#include "injected/agent/spans.h"
#include "injected/shared/member.h"

void large_block_begin(const void *block, union agent_block entry)
{
	if (large_block_begin_quickly(block, entry))
		return;
	struct agent_span span = { address_of(block), address_of(block) + entry.size, entry.row,
				   .epoch = process.shared->gauges[RESOURCE_HEAP].epoch };
	process_lock();
	spans_add(&process.shared->large_blocks, span);
	process_unlock();
}

static int64_t count_untouched(const struct agent_span *span)
{
	struct question question = { REQUEST_UNTOUCHED, .words = { span->start, span->end } };
	struct link_reply reply;
	return member_ask(&question, &reply) ? (int64_t)reply.words[0] : 0;
}

static int64_t count_zeros(const char *block, size_t size)
{
	int64_t zeros = 0;
	for (uint64_t at = page_end((uint64_t)block); at + PAGE_SIZE <= (uint64_t)block + size;
	     at += PAGE_SIZE) {
		const char *page = (const char *)at;
		zeros += *page || memcmp(page, page + 1, PAGE_SIZE - 1) ? 0 : PAGE_SIZE;
	}
	return zeros;
}

static struct agent_row *row_beside(struct thread *thread, uint32_t row, enum agent_row_role role)
{
	return ledger_row(
		ledger_find_row(thread, (struct row_key){ row, role, .resource = RESOURCE_HEAP }));
}

static bool unlist(const void *block, size_t size, struct agent_span *span)
{
	struct agent_span *slot = large_block_slot(block);
	if (slot->start == address_of(block)) {
		*span = *slot;
		large_block_free_slot(slot);
		return true;
	}
	int pieces_left;
	process_lock();
	bool is_listed = spans_cut(&process.shared->large_blocks, address_of(block),
				   address_of(block) + size, span, &pieces_left);
	process_unlock();
	return is_listed;
}

void large_block_end(struct thread *thread, const void *block, union agent_block entry)
{
	if (process.settings.charge == CHARGE_ZERO_PAGES)
		row_beside(thread, entry.row, ROW_RELEASES)->slack +=
			count_zeros(block, entry.size);
	if (entry.size < AGENT_LARGE_BLOCK)
		return;
	struct agent_span span;
	bool is_listed = unlist(block, entry.size, &span);

	/* Only a block that was there at the peak is worth a question. */
	uint32_t epoch = process.shared->gauges[RESOURCE_HEAP].epoch;
	int64_t untouched = is_listed && span.epoch != epoch ? count_untouched(&span) : 0;
	if (untouched) {
		struct agent_row *row = row_beside(thread, entry.row, ROW_UNTOUCHED);
		row->at_peak = untouched + (row->epoch == epoch ? row->at_peak : 0);
		row->epoch = epoch;
	}
}
