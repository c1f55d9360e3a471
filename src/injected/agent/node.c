#include "injected/agent/node.h"

static uint32_t add(uint32_t parent, uint32_t site, uint64_t path)
{
	if (!path || key_map_find(&process.nodes, path))
		return node_find(parent, path) ?: ROOT_TABLE_FULL;
	struct agent_node_record record = { .parent = parent, .site = site };
	uint32_t number = process_log(RECORD_NODE, &record, sizeof(record), NULL);
	uint32_t node = ROOT_COUNT - 1 + number;
	return number && key_map_set(&process.nodes, path, (uint64_t)parent << 32 | node)
		       ? node
		       : ROOT_TABLE_FULL;
}

uint32_t node_add(uint32_t parent, uint32_t site, uint64_t path)
{
	if (!site || parent == ROOT_TABLE_FULL)
		return ROOT_TABLE_FULL;
	process_lock();
	uint32_t node = add(parent, site, path);
	process_unlock();
	return node;
}
