/*
 * What a count says of one binary, in the binary's own terms: its symbols, how often each
 * instruction ran, and each transfer of control. This undoes the rules by which a count charges a
 * stub to its caller, repeats a REP instruction, and joins a function's clones.
 */
#pragma once

#include "query/annotate/binaries.h"
#include "query/annotate/disassembly.h"
#include "query/query.h"

#define EXECUTED_METRIC "instructions"

struct executed_function {
	char *symbol;
	uint64_t start;
	uint64_t end;
	uint32_t local_number; /* from 1 among the local symbols of its name, by address; or 0 */
	/* These are NULL if it never ran. */
	GArray *instructions;
	int64_t *runs; /* of each instruction */
	int64_t *taken;
	int64_t cost;
	int64_t entries;
};

/* A call, or a jump that was taken. An address outside the binary is 0. */
struct transfer {
	uint64_t from;
	uint64_t to;
	const char *callee; /* the symbol that it leads to, if it is a call */
	/* not in the key */
	int64_t count;
};

struct executed_code {
	const struct image_file *file;
	GArray *functions;
	GArray *ranges; /* whose values index `functions` */
	struct table transfers;
};

/* The query's metric must be EXECUTED_METRIC. `image` stands for all rows of that file. */
struct executed_code *executed_code_new(const struct query *query, struct binaries *binaries,
					uint32_t image, GError **error);
void executed_code_free(struct executed_code *code);
AUTO_DEFINE(executed_code)

/* Or NULL. */
struct executed_function *executed_code_find(const struct executed_code *code, uint64_t address);

/* How often the next instruction ran after this one. */
int64_t executed_falling_through(const struct executed_function *function, size_t index);

static inline struct executed_function *executed_function_at(const struct executed_code *code,
							     size_t index)
{
	return &g_array_index(code->functions, struct executed_function, index);
}

static inline const struct instruction *
executed_instruction(const struct executed_function *function, size_t index)
{
	return &g_array_index(function->instructions, struct instruction, index);
}
