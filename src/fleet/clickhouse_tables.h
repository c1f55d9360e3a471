/* Tally's tables in ClickHouse, as docs/fleet.md describes them. */
#pragma once

#include "fleet/clickhouse.h"

/* The last column of struct sum goes by this name among a row's metrics. */
#define CLICKHOUSE_COUNT_METRIC "#count"

/* Those that location_take() and trace_take() read. */
#define CLICKHOUSE_LOCATION_COLUMNS                                                     \
	"hash, image, image_path, build_id, image_kind, cut, functions, files, lines, " \
	"function_files, function_lines"
#define CLICKHOUSE_STACK_COLUMNS \
	"hash, kind, run_flags, process, thread, label_names, label_values, locations"

/* Sets store->local_suffix, to NULL if the current server lacks any of the tables. */
bool clickhouse_find_tables(struct clickhouse *store, GError **error);

/* Makes those that are missing, on each of the address's servers. */
bool clickhouse_create_tables(struct clickhouse *store, GError **error);
