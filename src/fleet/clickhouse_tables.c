#include "fleet/clickhouse_tables.h"

#include "fleet/row_binary.h"

#define LOCAL_SUFFIX "_local"
#define LABELS "label_names Array(String), label_values Array(String)"
#define TIMES "minute DateTime('UTC'), first_us Int64, last_us Int64"
#define BY_DAY "PARTITION BY toDate(minute) "

/*
 * Rows are written in the order of these columns. A row of samples is often tens of kilobytes, and
 * few to a granule keep a query's blocks in the CPU's cache. Hosts of an earlier release insert
 * without naming columns, so a table never gains one.
 */
static const struct table_description {
	const char *name;
	const char *columns;
	const char *layout;
	const char *sharding_key;
} tables[] = {
	{ "locations",
	  "hash UInt64, image String, image_path String, build_id String, image_kind UInt8, "
	  "cut UInt8, functions Array(String), files Array(String), lines Array(UInt32), "
	  "function_files Array(String), function_lines Array(UInt32)",
	  "ORDER BY hash SETTINGS index_granularity = 1024", "hash" },
	{ "stacks",
	  "hash UInt64, kind UInt8, run_flags UInt8, process String, thread String, " LABELS
	  ", locations Array(UInt64)",
	  "ORDER BY hash SETTINGS index_granularity = 1024", "hash" },
	{ "samples",
	  "profile UInt64, push UInt64, slice UInt32, " TIMES ", peaks UInt32, " LABELS
	  ", stacks Array(UInt64), metrics Array(String), costs Array(Array(Int64))",
	  BY_DAY "ORDER BY (minute, push, slice) SETTINGS index_granularity = 32", "profile" },
	{ "profiles",
	  "profile UInt64, push UInt64, digest UInt64, " TIMES ", command String, " LABELS
	  ", lost Int64, unsampled_ns Int64, incomplete UInt8, metrics Array(String), "
	  "units Array(String), rules Array(UInt32), sampled Array(UInt32), "
	  "setting_names Array(String), setting_values Array(String), notes Array(String)",
	  BY_DAY "ORDER BY profile SETTINGS index_granularity = 1024", "profile" },
	{ "gaps",
	  "profile UInt64, push UInt64, number UInt32, " TIMES ", " LABELS
	  ", kind String, process String, subject String, reason String, size Int64",
	  BY_DAY "ORDER BY (minute, push, number)", "profile" },
};

/* What the current server has. Start with `SCOPED(census) census = { 0 }`. */
struct census {
	size_t count;
	size_t distributed;
	bool has_gaps;
	char *cluster; /* that of the Distributed tables, or else of the URL; may be NULL */
	uint32_t shard_count;
};

static void census_deinit(struct census *census)
{
	g_free(census->cluster);
}

static bool count_tables(const struct clickhouse *store, struct census *census, GError **error)
{
	g_autoptr(GString) sql = g_string_new(
		"SELECT count() AS found, countIf(engine = 'Distributed') AS spread, "
		"countIf(name = 'gaps') AS newest, "
		"max(extract(engine_full, '^Distributed[(][\\'`]?([^\\'`,]+)')) AS written "
		"FROM system.tables WHERE database = ");
	clickhouse_quote(sql, store->address->database);
	for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
		g_string_append_printf(sql, "%s'%s'", i ? ", " : " AND name IN (", tables[i].name);
	g_string_append_c(sql, ')');
	SCOPED(rows_reply) reply = { 0 };
	struct clickhouse_select select = { .columns = "found, spread, newest, written",
					    .from = sql->str };
	if (!clickhouse_select(store, select, &reply, error))
		return false;
	if (rows_reply_next(&reply)) {
		census->count = cursor_u64(&reply.row);
		census->distributed = cursor_u64(&reply.row);
		census->has_gaps = cursor_u64(&reply.row);
		size_t length = row_take_length(&reply.row, 1);
		if (length)
			census->cluster =
				g_strndup((const char *)cursor_bytes(&reply.row, length), length);
	}
	census->cluster = census->cluster ?: g_strdup(store->address->cluster);
	return clickhouse_finish(store, &reply, error);
}

/* Rows that went into one server's plain tables would be missing from the cluster's sums. */
static bool check_layout(const struct clickhouse *store, const struct census *census,
			 GError **error)
{
	const struct address *address = store->address;
	if (census->count == census->distributed ||
	    (!census->distributed && !address->cluster && !address->servers[1]))
		return true;
	return error_set(
		error, FAILURE_OF_SETUP,
		"the database %s on %s has tables for one server, not for a cluster; choose another database",
		address->database, http_server_name(store->http));
}

/*
 * A query asks one replica of each shard, which may lack any of its rows. Even replicated tables
 * catch up one by one, so a profile's row could come before its samples.
 */
static bool check_replicas(const struct clickhouse *store, struct census *census, GError **error)
{
	if (!census->cluster)
		return true;
	g_autoptr(GString) sql = g_string_new(
		"SELECT max(shard_num) AS shards, max(replica_num) AS replicas FROM system.clusters WHERE cluster = ");
	clickhouse_quote(sql, census->cluster);
	SCOPED(rows_reply) reply = { 0 };
	struct clickhouse_select select = { .columns = "toUInt32(shards), toUInt32(replicas)",
					    .from = sql->str };
	if (!clickhouse_select(store, select, &reply, error))
		return false;
	uint32_t replicas = 0;
	if (rows_reply_next(&reply)) {
		census->shard_count = cursor_u32(&reply.row);
		replicas = cursor_u32(&reply.row);
	}
	return clickhouse_finish(store, &reply, error) &&
	       (replicas <= 1 ||
		error_set(
			error, FAILURE_OF_SETUP,
			"the cluster %s has replicas, and Tally's tables are not replicated, so sums would be short; use a cluster in which each server is a shard of its own",
			census->cluster));
}

static bool take_census(const struct clickhouse *store, struct census *census, GError **error)
{
	return count_tables(store, census, error) && check_layout(store, census, error) &&
	       check_replicas(store, census, error);
}

bool clickhouse_find_tables(struct clickhouse *store, GError **error)
{
	SCOPED(census) census = { 0 };
	store->local_suffix = NULL;
	if (!take_census(store, &census, error))
		return false;
	store->has_gaps = census.has_gaps;
	if (census.count - census.has_gaps == G_N_ELEMENTS(tables) - 1)
		store->local_suffix = census.distributed ? LOCAL_SUFFIX : "";
	return true;
}

static bool create_storage(const struct clickhouse *store, const char *cluster, GError **error)
{
	SCOPED(census) census = { 0 };
	if (!take_census(store, &census, error) ||
	    !clickhouse_execute(store, "CREATE DATABASE IF NOT EXISTS $", error))
		return false;
	for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
		g_autofree char *sql = g_strdup_printf(
			"CREATE TABLE IF NOT EXISTS $.%s%s (%s) ENGINE = ReplacingMergeTree() %s",
			tables[i].name, cluster ? LOCAL_SUFFIX : "", tables[i].columns,
			tables[i].layout);
		if (!clickhouse_execute(store, sql, error))
			return false;
	}
	return true;
}

static bool create_distributed(const struct clickhouse *store, const char *cluster, GError **error)
{
	for (size_t i = 0; cluster && i < G_N_ELEMENTS(tables); i++) {
		g_autoptr(GString) sql = g_string_new(NULL);
		g_string_printf(sql, "CREATE TABLE IF NOT EXISTS $.%s (%s) ENGINE = Distributed(",
				tables[i].name, tables[i].columns);
		clickhouse_quote(sql, cluster);
		g_string_append_printf(sql, ", '%s', '%s" LOCAL_SUFFIX "', %s)",
				       store->address->database, tables[i].name,
				       tables[i].sharding_key);
		if (!clickhouse_execute(store, sql->str, error))
			return false;
	}
	return true;
}

static bool on_each_server(struct clickhouse *store,
			   bool (*create)(const struct clickhouse *store, const char *cluster,
					  GError **error),
			   const char *cluster, GError **error)
{
	size_t first = http_server(store->http);
	bool is_done = true;
	for (size_t i = 0; is_done && store->address->servers[i]; i++) {
		http_use_server(store->http, first + i);
		is_done = create(store, cluster, error);
	}
	http_use_server(store->http, first);
	return is_done;
}

/* In two rounds, so that whoever finds the Distributed tables can rely on the others. */
static bool create_missing(struct clickhouse *store, const char *cluster, GError **error)
{
	return store->has_gaps = on_each_server(store, create_storage, cluster, error) &&
				 on_each_server(store, create_distributed, cluster, error);
}

bool clickhouse_create_tables(struct clickhouse *store, GError **error)
{
	SCOPED(census) census = { 0 };
	if (!take_census(store, &census, error))
		return false;
	if (store->address->servers[1] && !census.cluster)
		return error_set(
			error, FAILURE_OF_SETUP,
			"cannot create tables on several servers without their cluster's name; add ?cluster=NAME");
	return create_missing(store, census.cluster, error);
}

/* On only some of the shards, the new table would make every read fail. */
bool clickhouse_add_gaps_table(struct clickhouse *store, GError **error)
{
	SCOPED(census) census = { 0 };
	if (!take_census(store, &census, error))
		return false;
	if (g_strv_length(store->address->servers) < census.shard_count)
		error_set(error, FAILURE_OF_SETUP, "the URL does not name every shard");
	else if (create_missing(store, census.cluster, error))
		return true;
	g_prefix_error(
		error,
		"it has gaps, and the store has no table for them until tally push --create-tables is run: ");
	return false;
}
