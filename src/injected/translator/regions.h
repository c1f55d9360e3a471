/* The program's executable memory, and the functions in it. All of this needs the lock. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "injected/translator/layout.h"

struct code_file {
	uint32_t id; /* in the log */
	const struct function_entry *functions;
	size_t function_count;
	uint32_t *depths; /* for each function, as in struct function_place */
};

struct region {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	const struct code_file *file; /* NULL for generated code */
	bool may_change;	      /* without a system call */
};

/* What an address is part of. */
struct function_place {
	uint32_t *depth; /* tells functions apart, and holds the place of the count of its frames
			    once there is one */
	uint16_t flags;
	bool is_entry;
	bool is_known; /* if not, a jump to it is no call */
};

void regions_start(void);

/* All that are found from now on may change. This one needs no lock. */
void regions_distrust(void);

/* Fails if no code can run there. */
bool regions_find(uint64_t address, struct region *region);

struct function_place regions_function_at(const struct region *region, uint64_t address);

/*
 * For generated code that a call leads to, or that replaces other code. It lets the recorder read
 * the program's names, which tell the functions apart.
 */
struct function_place regions_generated_function_at(uint64_t address);

bool regions_is_stub(const struct region *region, uint64_t address);

/* These addresses are about to hold something else. Calls `forget` for each part that was known. */
void regions_remove(uint64_t start, uint64_t end, void (*forget)(uint64_t start, uint64_t end));
