/* Lists the copies of a profile's runs: its own, and those that ClickHouse has. */
#pragma once

#include "fleet/clickhouse.h"
#include "fleet/copies.h"
#include "fleet/sums.h"

/* The copy that pushing a run would store, but for its costs. */
struct copy clickhouse_own_copy(const struct sums *sums, uint32_t id);

/* Of struct copy, decided. Without `with_own` they are only the stored ones that may have rivals.
 */
GArray *clickhouse_list_copies(const struct clickhouse *store, const struct sums *sums,
			       bool with_own, GError **error);
