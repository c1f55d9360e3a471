#include "fleet/clickhouse_tables.h"

#include "fleet/row_binary.h"

#define LOCAL_SUFFIX "_local"
#define LABELS "label_names Array(String), label_values Array(String)"
#define TIMES "minute DateTime('UTC'), first_us Int64, last_us Int64"
#define BY_DAY "PARTITION BY toDate(minute) "

/*
 * Rows are written in the order of these columns. A row of samples is often tens of kilobytes, and
 * few to a granule keep a query's blocks in the CPU's cache.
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
};

struct census {
	size_t count;
	size_t distributed;
};

static bool take_census(const struct clickhouse *store, struct census *census, GError **error)
{
	g_autoptr(GString) sql = g_string_new(
		"SELECT count() AS found, countIf(engine = 'Distributed') AS spread FROM system.tables WHERE database = ");
	clickhouse_quote(sql, store->address->database);
	for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
		g_string_append_printf(sql, "%s'%s'", i ? ", " : " AND name IN (", tables[i].name);
	g_string_append_c(sql, ')');
	SCOPED(rows_reply) reply = { 0 };
	if (!clickhouse_select(store, (struct clickhouse_select){ "found, spread", sql->str, NULL },
			       &reply, error))
		return false;
	*census = (struct census){ 0 };
	while (rows_reply_next(&reply)) {
		census->count = cursor_u64(&reply.row);
		census->distributed = cursor_u64(&reply.row);
	}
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

bool clickhouse_find_tables(struct clickhouse *store, GError **error)
{
	struct census census;
	store->local_suffix = NULL;
	if (!take_census(store, &census, error) || !check_layout(store, &census, error))
		return false;
	if (census.count == G_N_ELEMENTS(tables))
		store->local_suffix = census.distributed ? LOCAL_SUFFIX : "";
	return true;
}

static bool create_storage(const struct clickhouse *store, GError **error)
{
	struct census census;
	if (!take_census(store, &census, error) || !check_layout(store, &census, error) ||
	    !clickhouse_execute(store, "CREATE DATABASE IF NOT EXISTS $", error))
		return false;
	for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
		g_autofree char *sql = g_strdup_printf(
			"CREATE TABLE IF NOT EXISTS $.%s%s (%s) ENGINE = ReplacingMergeTree() %s",
			tables[i].name, store->address->cluster ? LOCAL_SUFFIX : "",
			tables[i].columns, tables[i].layout);
		if (!clickhouse_execute(store, sql, error))
			return false;
	}
	return true;
}

static bool create_distributed(const struct clickhouse *store, GError **error)
{
	const struct address *address = store->address;
	for (size_t i = 0; address->cluster && i < G_N_ELEMENTS(tables); i++) {
		g_autofree char *sql = g_strdup_printf(
			"CREATE TABLE IF NOT EXISTS $.%s (%s) ENGINE = Distributed('%s', '%s', '%s" LOCAL_SUFFIX
			"', %s)",
			tables[i].name, tables[i].columns, address->cluster, address->database,
			tables[i].name, tables[i].sharding_key);
		if (!clickhouse_execute(store, sql, error))
			return false;
	}
	return true;
}

static bool on_each_server(struct clickhouse *store,
			   bool (*create)(const struct clickhouse *store, GError **error),
			   GError **error)
{
	bool is_done = true;
	for (char **server = store->address->servers; is_done && *server; server++) {
		is_done = create(store, error);
		http_use_server(store->http, http_server(store->http) + is_done);
	}
	return is_done;
}

/* In two rounds, so that whoever finds the Distributed tables can rely on the others. */
bool clickhouse_create_tables(struct clickhouse *store, GError **error)
{
	if (store->address->servers[1] && !store->address->cluster)
		return error_set(
			error, FAILURE_OF_SETUP,
			"cannot create tables on several servers without their cluster's name; add ?cluster=NAME");
	return on_each_server(store, create_storage, error) &&
	       on_each_server(store, create_distributed, error);
}
