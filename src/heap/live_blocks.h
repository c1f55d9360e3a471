/* Copies of an agent's lists of live blocks and mappings. */
#pragma once

#include "heap/block_reader.h"

/* Every heap block, by address. */
GArray *live_blocks_read(const struct agent_process *process, struct target_memory *memory);

/* The struct agent_span of one of the process's lists, each with a ROW_OWN that exists. */
GArray *live_blocks_read_spans(struct agent_process *process, const struct agent_spans *list);

/* Where the agent keeps its table of blocks, piece by piece. */
struct target_range live_blocks_table_piece(const struct agent_process *process, size_t index);
