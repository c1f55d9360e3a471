/*
 * Finds the instructions at which the calls of a function begin and end. If only direct calls lead
 * to it, the probes go around those, which is cheapest. Otherwise they go on its entry and its
 * returns, and jumps out of it are followed within the file, which covers cold parts and tail calls
 * alike. A probe in the middle of an instruction would corrupt the program, so each is found by
 * decoding from a function's start.
 */
#pragma once

#include "injected/bpf/spans_layout.h"
#include "symbols/frame_table.h"
#include "symbols/symbol_table.h"

struct probe_point {
	uint64_t offset; /* in the file */
	union probe_cookie cookie;
};

/* A file, with what tells where its functions start and end. */
struct probed_code {
	struct image_file *file;
	struct frame_table *frames;
	struct symbol_table *symbols;
};

void probed_code_init(struct probed_code *code, struct image_file *file);
void probed_code_deinit(struct probed_code *code);

/*
 * Each of these appends to an array of struct probe_point, or fails if it cannot decode the code.
 * `starts` has the uint64_t address of each variant of the function, such as its overloads.
 */
bool probe_points_of_function(const struct probed_code *code, const GArray *starts,
			      uint16_t function, GArray *points);
bool probe_points_of_entry(const struct probed_code *code, uint64_t start, enum probe_role role,
			   GArray *points);

/* Also fails for an address that a loop passes without the call, and would be slowed at. */
bool probe_points_of_return_address(const struct probed_code *code, uint64_t address,
				    uint16_t function, GArray *points);
