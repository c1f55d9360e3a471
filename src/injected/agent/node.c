#include "injected/agent/node.h"

uint32_t node_add(uint32_t parent, uint32_t site)
{
	if (!site || parent == ROOT_TABLE_FULL)
		return ROOT_TABLE_FULL;
	process_lock();
	uint32_t node = key_map_find(&process.nodes, node_key(parent, site));
	if (!node) {
		struct agent_node_record record = { .parent = parent, .site = site };
		uint32_t number = process_log(RECORD_NODE, &record, sizeof(record), NULL);
		node = number ? ROOT_COUNT - 1 + number : ROOT_TABLE_FULL;
		if (number && !key_map_set(&process.nodes, node_key(parent, site), node))
			node = ROOT_TABLE_FULL;
	}
	process_unlock();
	return node;
}
