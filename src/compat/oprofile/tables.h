/* Samples as OProfile counts them: for each class by symbol, by address and by call edge. */
#pragma once

#include "compat/oprofile/input.h"
#include "query/annotate/binaries.h"

#define OP_NO_SYMBOLS "(no symbols)"
#define OP_MAX_CLASSES 1024

/* In the order of the words of --merge. */
enum op_merging {
	OP_MERGE_CPUS = 1 << 0,
	OP_MERGE_LIBRARIES = 1 << 1,
	OP_MERGE_THREADS = 1 << 2,
	OP_MERGE_PROCESSES = 1 << 3,
};

struct op_request {
	const char *merge; /* these four as typed, or NULL */
	const char *included;
	const char *excluded;
	const char *demangling;
	bool with_edges; /* the lists of symbols then choose rows, and not samples */
};

#define OP_REQUEST_FLAGS(request)                                                       \
	{ "-m",	     "--merge",                                                         \
	  FLAG_TEXT, &(request).merge,                                                  \
	  "LIST",    "Do not keep these apart: cpu, lib, tid, tgid, unitmask or all" }, \
		{ "-i",	  "--include-symbols", FLAG_TEXT, &(request).included,          \
		  "LIST", "Only these symbols" },                                       \
		{ "-e",	  "--exclude-symbols", FLAG_TEXT, &(request).excluded,          \
		  "LIST", "Not these symbols" },                                        \
	{                                                                               \
		"-D", "--demangle", FLAG_TEXT, &(request).demangling, "HOW",            \
			"none, normal or smart"                                         \
	}

/* One group of columns. A number is 0 where such samples are not kept apart. */
struct op_class {
	struct op_event event;
	uint32_t tgid;
	uint32_t tid;
	uint32_t cpu; /* its number plus one */
	uint32_t metric;
};

struct op_symbol {
	const char *application; /* these three are g_intern_string()s */
	const char *image;
	const char *name;
	/* not in the key */
	const struct function *function;
	uint32_t location; /* the one with the lowest address */
	bool is_chosen;
	int64_t counts[]; /* by class, as in the next two */
};

struct op_detail {
	uint32_t symbol;
	uint32_t location;
	/* not in the key */
	int64_t counts[];
};

/* Counts the samples whose stack holds it. */
struct op_edge {
	uint32_t caller; /* symbols */
	uint32_t callee;
	/* not in the key */
	uint32_t call_site; /* a location */
	uint32_t visit;
	int64_t counts[];
};

struct op_tables {
	struct op_input *input;
	struct binaries *binaries;
	unsigned merging;
	size_t class_count;
	struct op_class *classes;
	int64_t *totals;
	struct table symbols;
	struct table details; /* by symbol, and then by address */
	struct table edges;
	uint32_t *first_details; /* by symbol, with one more for the end */
};

struct op_tables *op_tables_new(const struct op_reading *reading, const struct op_request *request,
				char *const *words, GError **error);
void op_tables_free(struct op_tables *tables);
AUTO_DEFINE(op_tables)

static inline struct op_symbol *op_tables_symbol(const struct op_tables *tables, uint32_t id)
{
	return table_row(&tables->symbols, id);
}

#define op_tables_for_each_detail(id, tables, symbol)       \
	for (uint32_t id = (tables)->first_details[symbol]; \
	     (id) < (tables)->first_details[(symbol) + 1]; (id)++)

/* The symbol's first address as far as it is known. `code` may be NULL; the caller frees its bytes.
 */
uint64_t op_tables_address(const struct op_tables *tables, const struct op_symbol *symbol,
			   GBytes **code);

/* Negative if `left` comes first: it has more in the first class in which they differ. */
int op_tables_compare(const struct op_tables *tables, const int64_t *left, const int64_t *right);
void op_tables_add(const struct op_tables *tables, int64_t *sums, const int64_t *counts);

/* Whether any class has at least this share of its total. */
bool op_tables_reach(const struct op_tables *tables, const int64_t *counts, double share);
