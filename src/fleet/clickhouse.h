/* SQL over ClickHouse's HTTP interface. In all of it, $ stands for the address's database. */
#pragma once

#include "fleet/http.h"
#include "profile/table.h"
#include "unwind/cursor.h"

#define CLICKHOUSE_MAX_REPLY_SIZE ((size_t)2 << 30)

struct clickhouse {
	const struct address *address;
	struct http *http;
	/* Once the tables are found: what ends the names of those that hold a shard's own rows. */
	const char *local_suffix;
	bool has_gaps; /* an earlier release made no table for them */
};

/* A string literal in which nothing but letters and digits stands for itself. */
void clickhouse_quote(GString *sql, const char *text);

bool clickhouse_execute(const struct clickhouse *store, const char *sql, GError **error);

/* Rows in RowBinary. Start with `SCOPED(rows_reply) reply = { 0 }`. */
struct rows_reply {
	GBytes *bytes;
	struct cursor row;
	size_t left;
};

struct clickhouse_select {
	const char *columns; /* names, with commas between */
	const char *from;    /* a SELECT that has them */
	/* If not NULL, rows that start with a hash, which the query knows as the table `wanted`. */
	const struct table *wanted;
};

bool clickhouse_select(const struct clickhouse *store, struct clickhouse_select select,
		       struct rows_reply *reply, GError **error);
void rows_reply_deinit(struct rows_reply *reply);

/* Whether another row is to be read from reply->row. */
bool rows_reply_next(struct rows_reply *reply);

/* Fails unless the rows were well-formed, and nothing follows them. */
bool clickhouse_finish(const struct clickhouse *store, const struct rows_reply *reply,
		       GError **error);

/* Returns once each row is on its shard, and empties `rows`. */
bool clickhouse_insert(const struct clickhouse *store, const char *table, GByteArray *rows,
		       GError **error);
