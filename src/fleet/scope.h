/* The part of a ClickHouse store that a command reads, as conditions in SQL. */
#pragma once

#include "fleet/clickhouse.h"
#include "formats/load.h"

/* Start with `SCOPED(scope) scope = { 0 }`. */
struct scope {
	struct load_span span;
	char *labels;	  /* a condition on the table `samples`; NULL if all pass */
	char *run_labels; /* the part of it that holds for whole runs, and so on `profiles`; or NULL
			   */
	bool chooses_processes; /* there is another part */
	char *samples;		/* whole conditions on the tables of these names */
	char *profiles;
	char *gaps;
};

/* `filters` end in NULL. Of those with one key, any = and every != must hold. */
bool scope_set_labels(struct scope *scope, char *const *filters, GError **error);

/* Completes it. `minutes` are in seconds: the first and the last in which its rows can lie. */
void scope_set_minutes(struct scope *scope, const struct clickhouse *store,
		       const uint32_t minutes[2]);

/* The condition for a row of either table to reach into the span. */
char *scope_overlap(const struct scope *scope);

void scope_deinit(struct scope *scope);
