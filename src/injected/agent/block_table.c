#include "injected/agent/block_table.h"

union agent_block *block_table_extend(unsigned table, uint64_t address)
{
	uint64_t key = block_key(table, address);
	bool is_dense = table == BLOCK_TABLE_DENSE;
	process_lock();
	union agent_block ***plane = &process.block_planes[block_plane(table, key)];
	if (!*plane)
		__atomic_store_n(plane, process_map(BLOCK_PIECES * sizeof(union agent_block *)),
				 __ATOMIC_RELEASE);
	if (*plane && !(*plane)[block_piece(key)]) {
		union agent_block *piece = process_map(BLOCK_TABLE_ENTRIES * sizeof(*piece));
		struct agent_block_table_record record = {
			.address = (uint64_t)piece,
			.first_block =
				(key & ~((uint64_t)(BLOCK_TABLE_ENTRIES - 1) << BLOCK_STRIDE_BITS))
				<< is_dense,
			.is_dense = is_dense,
		};
		if (piece && (table == RESOURCE_HEAP || is_dense))
			process_log(RECORD_BLOCK_TABLE, &record, sizeof(record), NULL);
		__atomic_store_n(&(*plane)[block_piece(key)], piece, __ATOMIC_RELEASE);
	}
	process_unlock();
	return block_table_find(table, address);
}
