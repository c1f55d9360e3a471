/* Finds the ELF images that a program maps straight out of a larger file, such as a zip archive. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Compilers of generated code map thousands of parts of one file, so a vain search is kept. */
struct archive_search {
	uint64_t empty_start; /* no image starts in this range */
	uint64_t empty_end;
};

/* Where the image starts that has code at `offset` of the file; 0 if none does but the first. */
uint64_t archive_find_member(struct archive_search *search, int fd, uint64_t offset);
