/*
 * Names the run-time addresses of a gperftools profile. The file has only the process's mappings,
 * so the names come from the binaries that lie at those paths now.
 */
#pragma once

#include "formats/import.h"

struct gperftools_site {
	uint64_t address;
	uint64_t is_return; /* otherwise the instruction was interrupted */
	/* not in the key */
	uint32_t location;
};

/* Fills in each row of `sites`. `maps` is the text that ends the file. */
bool gperftools_sites_name(struct import *import, struct table *sites, struct span maps);
