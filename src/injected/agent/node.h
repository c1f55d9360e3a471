/* The prefix tree of stacks, shared by all threads. A stack is known by its innermost node. */
#pragma once

#include "injected/agent/process.h"

uint32_t node_add(uint32_t parent, uint32_t site);

static inline uint64_t node_key(uint32_t parent, uint32_t site)
{
	return (uint64_t)parent << 32 | site;
}

/* 0 if there is none yet. */
static inline uint32_t node_find(uint32_t parent, uint32_t site)
{
	return key_map_find(&process.nodes, node_key(parent, site));
}

/* Once there is no room, a stack starts anew at ROOT_TABLE_FULL. */
static inline uint32_t node_push(uint32_t parent, uint32_t site)
{
	uint32_t node = node_find(parent, site);
	return likely(node) ? node : node_add(parent, site);
}
