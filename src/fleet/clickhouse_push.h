/*
 * Writes sums to ClickHouse. Locations go first, then stacks, then samples and gaps, and a
 * profile's own row last. Each attempt has a number of its own, and only the samples of the attempt
 * that this row names are ever counted: so a push happens wholly or not at all, and repeating it is
 * harmless. The last insert also withdraws the copies of the run that this one outranks; see
 * copies.h.
 */
#pragma once

#include "fleet/clickhouse.h"
#include "fleet/sums.h"

/* Of all the distinct stacks in a file together. */
#define CLICKHOUSE_MAX_FRAMES 100000000

/* Creates the tables if need be. Adds to `sent` the number of runs that were not there yet. */
bool clickhouse_push(struct clickhouse *store, const struct sums *sums, size_t *sent,
		     GError **error);
