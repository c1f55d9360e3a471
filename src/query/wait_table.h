/*
 * The waits that a query keeps, added up, each with those who caused it. The filters choose among
 * the waits: their causes count whatever thread and stack they are in.
 */
#pragma once

#include "query/query.h"
#include "query/wait_kinds.h"

struct wait_row {
	uint32_t kind; /* never WAIT_POLL */
	uint32_t labels;
	uint32_t thread;
	uint32_t stack;
	/* not in the key */
	int64_t cost;
	int64_t longest; /* 0 if unknown */
};

struct cause_row {
	uint32_t wait; /* a row of `waits` */
	uint32_t stack;
	/* not in the key */
	int64_t cost;
};

struct wait_table {
	struct origins *origins; /* of waits */
	struct table waits;	 /* of struct wait_row; some may have no cost */
	struct table causes;	 /* of struct cause_row */
	bool has_causes;	 /* the recorder could see them */
};

/* NULL if the profile has no waits. */
struct wait_table *wait_table_new(const struct query *query);
void wait_table_free(struct wait_table *table);
AUTO_DEFINE(wait_table)

static inline const struct wait_row *wait_table_wait(const struct wait_table *table, uint32_t id)
{
	return table_row(&table->waits, id);
}

static inline const struct cause_row *wait_table_cause(const struct wait_table *table, uint32_t id)
{
	return table_row(&table->causes, id);
}
