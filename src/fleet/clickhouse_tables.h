/* Tally's tables in ClickHouse, as docs/sql.md describes them. */
#pragma once

#include "fleet/clickhouse.h"

/* The last column of struct sum goes by this name among a row's metrics. */
#define CLICKHOUSE_COUNT_METRIC "#count"

/* Among a profile's settings, those that start with # are for the store itself. */
#define CLICKHOUSE_STATE_SETTING "#state" /* an enum copy_state */
#define CLICKHOUSE_DAEMON_SETTING "#daemon"
#define CLICKHOUSE_GAPS_SETTING "#gaps"	      /* it has rows in that table */
#define CLICKHOUSE_REMARKS_SETTING "#remarks" /* its run has the trait RUN_STATES_GAPS */

/* Those that location_take() and trace_take() read. */
#define CLICKHOUSE_LOCATION_COLUMNS                                                     \
	"hash, image, image_path, build_id, image_kind, cut, functions, files, lines, " \
	"function_files, function_lines"
#define CLICKHOUSE_STACK_COLUMNS \
	"hash, kind, run_flags, process, thread, label_names, label_values, locations"

/*
 * Sets store->has_gaps, and store->local_suffix: to NULL if the current server lacks any other
 * table. Fails for a layout that would give short sums.
 */
bool clickhouse_find_tables(struct clickhouse *store, GError **error);

/* Makes those that are missing, on each of the address's servers. */
bool clickhouse_create_tables(struct clickhouse *store, GError **error);

/* Brings the tables of an earlier release up to date. */
bool clickhouse_add_gaps_table(struct clickhouse *store, GError **error);
