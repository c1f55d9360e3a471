#include "heap/live_blocks.h"

#include <sched.h>

#define MAX_COPY_ATTEMPTS 100

struct table_reader {
	const struct agent_process *process;
	struct target_memory *memory;
	const struct agent_block_table_record *piece;
	GArray *blocks;
};

static bool is_own_row(const struct agent_process *process, uint32_t row)
{
	return row && row < process->rows->len &&
	       g_array_index(process->rows, struct agent_row_record, row).role == ROW_OWN;
}

static void read_table_page(void *context, struct target_range part)
{
	struct table_reader *reader = context;
	const uint64_t *words = target_memory_page(reader->memory, part.start);
	uint64_t first = (part.start - reader->piece->address) / sizeof(*words);
	for (size_t i = 0; words && i < TARGET_PAGE_SIZE / sizeof(*words); i++) {
		union agent_block entry = { words[i] };
		uint64_t stride =
			reader->piece->is_dense ? 2 * (first + i) + entry.is_upper : first + i;
		struct live_block block = { reader->piece->first_block +
						    (stride << BLOCK_STRIDE_BITS),
					    entry.size, .row = entry.row };
		if (is_own_row(reader->process, entry.row))
			g_array_append_val(reader->blocks, block);
	}
}

struct target_range live_blocks_table_piece(const struct agent_process *process, size_t index)
{
	uint64_t start =
		g_array_index(process->block_tables, struct agent_block_table_record, index)
			.address;
	return (struct target_range){ start,
				      start + BLOCK_TABLE_ENTRIES * sizeof(union agent_block) };
}

static int by_address(const void *left_pointer, const void *right_pointer)
{
	const struct live_block *left = left_pointer;
	const struct live_block *right = right_pointer;
	return (left->start > right->start) - (left->start < right->start);
}

GArray *live_blocks_read(const struct agent_process *process, struct target_memory *memory)
{
	struct table_reader reader = {
		process, memory, .blocks = g_array_new(false, false, sizeof(struct live_block))
	};
	for (size_t i = 0; i < process->block_tables->len; i++) {
		reader.piece =
			&g_array_index(process->block_tables, struct agent_block_table_record, i);
		target_memory_visit_touched(memory, live_blocks_table_piece(process, i),
					    read_table_page, &reader);
	}
	g_array_sort(reader.blocks, by_address);
	return reader.blocks;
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
		if (!is_own_row(process, span->row) || span->start >= span->end ||
		    span->end - span->start > INT64_MAX / AGENT_MAX_SPANS)
			g_array_remove_index_fast(spans, i);
	}
	return spans;
}
