/* Copies of an agent's lists of live blocks and mappings. */
#pragma once

#include "heap/target_memory.h"
#include "link/agent_process.h"

struct live_block {
	uint64_t start;
	uint64_t size : 40;
	uint64_t row : 23; /* a ROW_OWN that exists */
	uint64_t is_reached : 1;
};

/* Every heap block, by address. */
GArray *live_blocks_read(const struct agent_process *process, struct target_memory *memory);

/* The struct agent_span of one of the process's lists, each with a ROW_OWN that exists. */
GArray *live_blocks_read_spans(struct agent_process *process, const struct agent_spans *list);

/* Where the agent keeps its table of blocks, piece by piece. */
struct target_range live_blocks_table_piece(const struct agent_process *process, size_t index);
