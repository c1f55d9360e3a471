/* opreport's layouts. */
#pragma once

#include "compat/oprofile/text.h"

enum op_sort_key {
	OP_SORT_SAMPLE,
	OP_SORT_IMAGE,
	OP_SORT_APPLICATION,
	OP_SORT_SYMBOL,
	OP_SORT_DEBUG,
	OP_SORT_ADDRESS,
	OP_SORT_KEY_COUNT
};

struct op_report {
	FILE *out;
	struct op_tables *tables;
	struct op_tables *earlier; /* the first of a difference; or NULL */
	double threshold;	   /* a share */
	enum op_sort_key order[OP_SORT_KEY_COUNT];
	size_t order_count;
	bool is_reversed, has_details, has_edges, has_lines, has_addresses, is_accumulated,
		has_global_percent, has_long_names, has_no_header;
};

/* A symbol that is shown. */
struct op_row {
	struct op_tables *tables; /* those that hold it: the earlier ones if it has gone */
	const struct op_symbol *symbol;
	uint32_t id;
	uint64_t address; /* 0 unless it is needed */
};

/* Of struct op_row, in order. */
GArray *op_report_rows(const struct op_report *report);

/* The ids of the edges of each symbol that lead to it (or from it), by symbol; most samples first.
 */
GPtrArray *op_report_edges(const struct op_tables *tables, bool are_callers);

void op_report_images(const struct op_report *report);
void op_report_symbols(const struct op_report *report);
void op_report_xml(const struct op_report *report, const char *command);
