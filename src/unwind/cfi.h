/*
 * Finds and parses the entries of .eh_frame and .debug_frame. The bytes are untrusted. Addresses
 * are in whatever space the section's own `address` is given in.
 */
#pragma once

#include "unwind/cursor.h"

struct cfi_section {
	const uint8_t *bytes;
	size_t size;
	uint64_t address;
	bool is_debug_frame;
};

/* A frame description entry, with what it inherits from its common information entry. */
struct fde {
	uint64_t start;
	uint64_t end;
	uint64_t code_alignment;
	int64_t data_alignment;
	uint64_t return_register;
	struct cursor initial_program;
	struct cursor program;
	const struct cfi_section *section;
	uint8_t pointer_encoding;
	bool is_signal_frame;
	bool has_personality; /* a routine that an exception asks what to do here */
};

bool cfi_parse_fde(const struct cfi_section *section, uint64_t offset, struct fde *fde);

/* Parses the first sound FDE from `*next` on, sets `*offset` to it, and moves `*next` past it. */
bool cfi_next_fde(const struct cfi_section *section, uint64_t *next, uint64_t *offset,
		  struct fde *fde);

/* Reads a pointer of `section` in a DW_EH_PE encoding. */
uint64_t cfi_read_pointer(const struct cfi_section *section, struct cursor *cursor,
			  uint8_t encoding);

/* The sorted table of .eh_frame_hdr. */
struct cfi_index {
	const uint8_t *entries;
	uint64_t count;
	uint64_t base;
	uint64_t eh_frame_address;
};

/* Fails if the header has no table that can be searched; `eh_frame_address` may still be set. */
bool cfi_index_open(const struct cfi_section *header, struct cfi_index *index);

/* The FDE of `eh_frame` that covers `pc`. */
bool cfi_index_find(const struct cfi_index *index, const struct cfi_section *eh_frame, uint64_t pc,
		    struct fde *fde);
