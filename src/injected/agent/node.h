/*
 * The prefix tree of stacks, shared by all threads. A stack is known by its innermost node.
 *
 * A node is found by its path, which is a hash of the sites from the root to it. Unlike the
 * parent's number, that is known without a lookup, so the cache misses of a stack can overlap.
 */
#pragma once

#include "injected/agent/process.h"

/* For one parent, no two sites give the same. */
static inline uint64_t node_path(uint64_t parents_path, uint32_t site)
{
	uint64_t product = (parents_path + site) * UINT64_C(0xbf58476d1ce4e5b9);
	return product ^ product >> 32;
}

static inline uint64_t node_path_of_root(enum agent_root root)
{
	return (uint64_t)(root + 1) << 48;
}

uint32_t node_add(uint32_t parent, uint32_t site, uint64_t path);

/* 0 if there is none yet. The map has a node's parent too, so equal hashes cannot mislead. */
static inline uint32_t node_find(uint32_t parent, uint64_t path)
{
	uint64_t entry = key_map_find(&process.nodes, path);
	return likely(entry >> 32 == parent) ? (uint32_t)entry : 0;
}

/* Once there is no room, a stack starts anew at ROOT_TABLE_FULL. */
static inline uint32_t node_push(uint32_t parent, uint32_t site, uint64_t path)
{
	uint32_t node = node_find(parent, path);
	return likely(node) ? node : node_add(parent, site, path);
}
