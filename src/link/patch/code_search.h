/* Finds each place in an image's executable segments that has given bytes. */
#pragma once

#include "symbols/image_file.h"

struct code_search {
	const struct image_file *file;
	const uint8_t *wanted;
	size_t wanted_size;

	/* The place that was found last. */
	const struct segment *segment;
	const uint8_t *code; /* all of that segment */
	size_t offset;

	GBytes *content;
	size_t next_segment;
};

/* Start with the first three fields set. Fails when there is no further place. */
bool code_search_next(struct code_search *search);
void code_search_deinit(struct code_search *search);
