/*
 * Finds the code that linkers add, and what each piece leads to: the stubs of the procedure linkage
 * table (PLT), and the veneers by which an AArch64 call reaches further than 128 MiB.
 */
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

struct veneer {
	uint64_t start;
	uint64_t end;
	uint64_t destination;
};

/* By its code. Veneers lie among functions, so ask only where no function is known. */
bool stubs_find_veneer(const struct image_file *file, uint64_t address, struct veneer *veneer);

/* The symbol that a veneer leads to, if `symbol` is what a linker calls one; otherwise NULL. */
char *stubs_target_of_veneer(const char *symbol);
