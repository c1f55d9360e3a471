/*
 * Which file the code at an address comes from. The recorder reads that in the kernel's list, once
 * for each mapping that a stack passes through, and the loader says when a library goes. All of
 * this but the last needs the lock.
 */
#pragma once

#include "injected/agent/layout.h"
#include "injected/agent/places.h"

struct code_place {
	uint32_t file; /* 0 for generated code */
	bool starts_coroutines;
	uint64_t offset; /* in the file, or the address */
};

bool code_map_start(void);

/* Fails if no code is mapped there. With `is_return`, `address` is the last byte of a call. */
bool code_map_find(uint64_t address, bool is_return, struct code_place *place);

/*
 * Takes the lock itself. For an address that code_map_find() did not think worth a question, but
 * at which a stack ends. Returns whether it is code after all.
 */
bool code_map_insist(uint64_t address);

/* For code that code_map_find() has found, as the recorder gave them. */
bool code_map_find_tables(uint64_t address, struct unwind_tables *tables);

/* What is mapped in `range` is about to go. */
void code_map_forget(struct address_range range);

/* To be told of each block that the loader frees, since the last of a library is its link_map. */
void code_map_notice_free(const void *block);

/* A library may have gone that no stack passed through, but that the recorder has listed. */
void code_map_notice_unloading(void);
