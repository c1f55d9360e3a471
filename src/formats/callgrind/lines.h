/* Turns a profile's stacks or arcs into the lines of a Callgrind file: costs, calls and jumps. */
#pragma once

#include "query/query.h"

enum callgrind_line_kind {
	CALLGRIND_SELF,
	CALLGRIND_CALL,
	CALLGRIND_RECURSIVE_CALL,
	CALLGRIND_JUMP,
	CALLGRIND_CONDITIONAL_JUMP,
};

struct callgrind_site {
	uint32_t function; /* 0 for CALLGRIND_ROOT */
	uint32_t source;
	uint64_t line;
	uint64_t address;
};

struct callgrind_line {
	struct callgrind_site from;
	struct callgrind_site to;
	uint64_t kind;
	/* not in the key */
	int64_t count; /* calls, or executions of a jump */
	int64_t taken;
	int64_t values[]; /* metric 1 is at [0] */
};

/* What is left out is added up. */
struct callgrind_detail {
	bool addresses;
	bool lines;
	bool jumps;
};

/* Starts `lines` as a table of struct callgrind_line, in the order of their places. */
void callgrind_lines_collect(const struct query *query, struct callgrind_detail detail,
			     struct table *lines);
