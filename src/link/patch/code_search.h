/* Goes through the code of an image. */
#pragma once

#include "symbols/image_file.h"

/* Constants often share a segment with code, so its sections count if it has any. */
struct code_parts {
	const struct image_file *file;

	/* The part that was read last. */
	uint64_t address;
	const uint8_t *code;
	size_t size;
	bool may_be_data; /* it is a whole segment */

	GArray *ranges;
	GBytes *content;
	size_t next;
};

/* Start with only the file set. Fails when there is no further part. */
bool code_parts_next(struct code_parts *parts);
void code_parts_deinit(struct code_parts *parts);

/* Finds each place that has given bytes. */
struct code_search {
	struct code_parts part;
	const uint8_t *wanted;
	size_t wanted_size;
	size_t offset; /* in the part, of the place that was found last */
};

/* Start with the part's file and the wanted bytes set. Fails when there is no further place. */
bool code_search_next(struct code_search *search);
void code_search_deinit(struct code_search *search);
