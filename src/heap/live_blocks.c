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

GArray *live_blocks_read_spans(struct agent_process *process, const struct agent_spans *list)
{
	GArray *spans = g_array_new(false, false, sizeof(struct agent_span));
	for (int attempt = 0; attempt < MAX_COPY_ATTEMPTS; attempt++) {
		uint32_t version = __atomic_load_n(&list->version, __ATOMIC_SEQ_CST);
		uint32_t count = __atomic_load_n(&list->count, __ATOMIC_SEQ_CST);
		g_array_append_vals(g_array_set_size(spans, 0), list->spans,
				    MIN(count, AGENT_MAX_SPANS));
		if (version % 2 == 0 &&
		    version == __atomic_load_n(&list->version, __ATOMIC_SEQ_CST))
			break;
		sched_yield();
	}
	g_array_append_vals(spans, list->hashed, G_N_ELEMENTS(list->hashed));
	agent_process_read_log(process);
	for (size_t i = spans->len; i--;) {
		const struct agent_span *span = &g_array_index(spans, struct agent_span, i);
		if (!block_row_is_own(process, span->row) || span->start >= span->end ||
		    span->end - span->start > INT64_MAX / AGENT_MAX_SPANS)
			g_array_remove_index_fast(spans, i);
	}
	return spans;
}
