/*
 * Which file the code at an address comes from. The kernel's list of mappings says which file
 * exactly, and the loader says when a library goes, so that the list is read only when one comes.
 * All of this needs the lock.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct code_place {
	uint32_t file;	 /* 0 for generated code */
	uint64_t offset; /* in the file, or the address */
};

bool code_map_start(void);

/* Fails if no code is mapped there. */
bool code_map_find(uint64_t address, struct code_place *place);

/* To be told of each block that the loader frees, since the last of a library is its link_map. */
void code_map_notice_free(const void *block);
