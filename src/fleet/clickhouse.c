#include "fleet/clickhouse.h"

#include <stdlib.h>
#include <string.h>

#include "fleet/row_binary.h"

/* Otherwise an error that comes up late would follow the status 200. */
#define TARGET "/?wait_end_of_query=1"
#define MAX_RECEIPT_SIZE (64 << 10)

/* ClickHouse's numbers for errors that no retry mends, whatever the status that comes with them. */
enum error_code {
	NO_SUCH_COLUMN_IN_TABLE = 16,
	UNKNOWN_IDENTIFIER = 47,
	UNKNOWN_TABLE = 60,
	UNKNOWN_DATABASE = 81,
	READONLY = 164,
	BAD_GET = 170, /* in 18.16, an unknown cluster */
	UNKNOWN_USER = 192,
	WRONG_PASSWORD = 193,
	REQUIRED_PASSWORD = 194,
	IP_ADDRESS_NOT_ALLOWED = 195,
	DATABASE_ACCESS_DENIED = 291,
	ACCESS_DENIED = 497,
	AUTHENTICATION_FAILED = 516,
	CLUSTER_DOESNT_EXIST = 701,
};

static enum failure explain(long status, GString *text, enum failure usual)
{
	static const char *const tails[] = { ", e.what() = ", "Stack trace" };
	for (size_t i = 0; i < G_N_ELEMENTS(tails); i++) {
		const char *tail = strstr(text->str, tails[i]);
		g_string_truncate(text, tail ? (size_t)(tail - text->str) : text->len);
	}
	g_string_replace(text, "e.displayText() = ", "", 0);
	g_string_replace(text, "DB::Exception: ", "", 0);
	switch (g_str_has_prefix(text->str, "Code: ") ? strtol(text->str + 6, NULL, 10) : 0) {
	case UNKNOWN_TABLE:
	case UNKNOWN_DATABASE:
		g_string_prepend(
			text,
			"a table is missing; run tally push --create-tables with every shard in the URL. ");
		return FAILURE_OF_SETUP;
	case NO_SUCH_COLUMN_IN_TABLE:
	case UNKNOWN_IDENTIFIER:
	case READONLY:
	case BAD_GET:
	case UNKNOWN_USER:
	case WRONG_PASSWORD:
	case REQUIRED_PASSWORD:
	case IP_ADDRESS_NOT_ALLOWED:
	case DATABASE_ACCESS_DENIED:
	case ACCESS_DENIED:
	case AUTHENTICATION_FAILED:
	case CLUSTER_DOESNT_EXIST:
		return FAILURE_OF_SETUP;
	default:
		return usual;
	}
}

void clickhouse_quote(GString *sql, const char *text)
{
	g_string_append_c(sql, '\'');
	for (; *text; text++)
		g_string_append_printf(sql, g_ascii_isalnum(*text) ? "%c" : "\\x%02x",
				       (guchar)*text);
	g_string_append_c(sql, '\'');
}

/* The statement goes in the URL if the request has a body already. */
static GBytes *post(const struct clickhouse *store, const char *sql, const char *parameters,
		    struct http_request request, GError **error)
{
	g_autofree char *database = g_strdup_printf("`%s`", store->address->database);
	g_autoptr(GString) statement = g_string_new(sql);
	g_string_replace(statement, "$", database, 0);
	g_autoptr(GString) target = g_string_append(g_string_new(TARGET), parameters);
	if (request.body) {
		g_string_append_uri_escaped(g_string_append(target, "&query="), statement->str,
					    NULL, false);
	} else {
		request.body = statement->str;
		request.size = statement->len;
	}
	request.target = target->str;
	request.explain = explain;
	return http_post(store->http, &request, error);
}

static bool refuse_reply(const struct clickhouse *store, GError **error)
{
	return error_set(error, FAILURE_PASSING,
			 "the reply of %s is cut short, or is not ClickHouse's",
			 http_server_name(store->http));
}

/* ClickHouse says nothing after a change, so any words are someone else's. */
static bool change(const struct clickhouse *store, const char *sql, const char *parameters,
		   struct http_request request, GError **error)
{
	request.max_reply = MAX_RECEIPT_SIZE;
	g_autoptr(GBytes) reply = post(store, sql, parameters, request, error);
	return reply && (!g_bytes_get_size(reply) || refuse_reply(store, error));
}

bool clickhouse_execute(const struct clickhouse *store, const char *sql, GError **error)
{
	return change(store, sql, "", (struct http_request){ 0 }, error);
}

bool clickhouse_insert(const struct clickhouse *store, const char *table, GByteArray *rows,
		       GError **error)
{
	if (!rows->len)
		return true;
	g_autofree char *sql = g_strdup_printf("INSERT INTO $.%s FORMAT RowBinary", table);
	g_autoptr(GBytes) packed = http_gzip(rows->data, rows->len);
	g_byte_array_set_size(rows, 0);
	struct http_request request = { .header = "Content-Encoding: gzip" };
	request.body = g_bytes_get_data(packed, &request.size);
	return change(store, sql, "&insert_distributed_sync=1", request, error);
}

/* The rows come as one array, so that their count tells a reply that is cut between two. */
bool clickhouse_select(const struct clickhouse *store, struct clickhouse_select select,
		       struct rows_reply *reply, GError **error)
{
	if (select.wanted && select.wanted->count == 1)
		return true;
	g_autofree char *sql =
		g_strdup_printf("SELECT groupArray(tuple(%s)) FROM (%s) FORMAT RowBinary",
				select.columns, select.from);
	struct http_request request = { .max_reply = CLICKHOUSE_MAX_REPLY_SIZE };
	g_autoptr(GByteArray) hashes = g_byte_array_new();
	if (select.wanted) {
		table_for_each(id, select.wanted)
			row_put_u64(hashes, *(uint64_t *)table_row(select.wanted, id));
		request.body = hashes->data;
		request.size = hashes->len;
		request.form_file = "wanted";
	}
	reply->bytes =
		post(store, sql,
		     select.wanted ? "&wanted_format=RowBinary&wanted_structure=hash%20UInt64" : "",
		     request, error);
	if (!reply->bytes)
		return false;
	reply->row =
		cursor_over(g_bytes_get_data(reply->bytes, NULL), g_bytes_get_size(reply->bytes));
	reply->left = row_take_length(&reply->row, 1);
	return true;
}

void rows_reply_deinit(struct rows_reply *reply)
{
	g_clear_pointer(&reply->bytes, g_bytes_unref);
}

bool rows_reply_next(struct rows_reply *reply)
{
	if (!reply->left || reply->row.failed)
		return false;
	reply->left--;
	return true;
}

bool clickhouse_finish(const struct clickhouse *store, const struct rows_reply *reply,
		       GError **error)
{
	return (!reply->row.failed && !cursor_left(&reply->row)) || refuse_reply(store, error);
}
