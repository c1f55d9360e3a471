/* Finds the linker's stubs in the procedure linkage table (PLT), and what each leads to. */
#pragma once

#include "symbols/image_file.h"

struct stub {
	uint64_t start;
	uint64_t end;
	const char *symbol; /* NULL if the target is chosen by a function of the image itself */
	uint64_t resolver;  /* the address of that function */
};

struct stubs;
struct stubs *stubs_new(const struct image_file *file);
void stubs_free(struct stubs *stubs);

const struct stub *stubs_find(const struct stubs *stubs, uint64_t address);
