#include "heap/live_blocks.h"

#include <sched.h>

#define MAX_COPY_ATTEMPTS 100

struct target_range live_blocks_table_piece(const struct agent_process *process, size_t index)
{
	uint64_t start =
		g_array_index(process->block_tables, struct agent_block_table_record, index)
			.address;
	return (struct target_range){ start,
				      start + BLOCK_TABLE_ENTRIES * sizeof(union agent_block) };
}

GArray *live_blocks_read(const struct agent_process *process, struct target_memory *memory)
{
	GArray *blocks = g_array_new(false, false, sizeof(struct live_block));
	SCOPED(block_reader) reader;
	block_reader_init(&reader, process, memory);
	block_reader_visit(&reader, (struct target_range){ 0, UINT64_MAX }, BLOCKS_LIVE,
			   block_list_append, blocks);
	return blocks;
}

/* The agent sets a slot's end last, and clears it first. */
static void append_if_whole(GArray *spans, const struct agent_span *slot)
{
	uint64_t end = __atomic_load_n(&slot->end, __ATOMIC_ACQUIRE);
	if (!end)
		return;
	struct agent_span span = *slot;
	span.end = end;
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	if (__atomic_load_n(&slot->end, __ATOMIC_RELAXED) == end)
		g_array_append_val(spans, span);
}

GArray *live_blocks_read_spans(struct agent_process *process, const struct agent_spans *list)
{
	GArray *spans = g_array_new(false, false, sizeof(struct agent_span));
	for (int attempt = 0; attempt < MAX_COPY_ATTEMPTS; attempt++) {
		uint32_t version = __atomic_load_n(&list->version, __ATOMIC_ACQUIRE);
		uint32_t count = __atomic_load_n(&list->count, __ATOMIC_RELAXED);
		g_array_append_vals(g_array_set_size(spans, 0), list->spans,
				    MIN(count, AGENT_MAX_SPANS));
		__atomic_thread_fence(__ATOMIC_ACQUIRE);
		if (version % 2 == 0 &&
		    version == __atomic_load_n(&list->version, __ATOMIC_RELAXED))
			break;
		sched_yield();
	}
	for (size_t i = 0; i < G_N_ELEMENTS(list->hashed); i++)
		append_if_whole(spans, &list->hashed[i]);
	agent_process_read_log(process);
	for (size_t i = spans->len; i--;) {
		const struct agent_span *span = &g_array_index(spans, struct agent_span, i);
		if (!block_row_is_own(process, span->row) || span->start >= span->end ||
		    span->end - span->start > INT64_MAX / AGENT_MAX_SPANS)
			g_array_remove_index_fast(spans, i);
	}
	return spans;
}
