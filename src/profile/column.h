/*
 * The payload of a chunk: a count of rows, a count of columns, and the columns, each behind its
 * length so that a reader can pass over those that it does not need or know.
 */
#pragma once

#include <glib.h>

#include "unwind/cursor.h"

#define COLUMN_MAX_ROWS 65536
#define COLUMN_MAX_COUNT 1024

void column_put_varint(GByteArray *out, uint64_t value);

void column_put_header(GByteArray *out, size_t rows, size_t columns);

/* Appends a column of `count` (at least one) numbers in whichever encoding is shortest. */
void column_put_numbers(GByteArray *out, const int64_t *values, size_t count);

/* Appends a column that the caller encoded. */
void column_put_bytes(GByteArray *out, const GByteArray *content);

struct columns {
	size_t rows;
	size_t count;
	struct cursor content[COLUMN_MAX_COUNT];
};

/* Splits a payload. False if it is malformed. */
bool columns_open(GBytes *payload, struct columns *columns);

/* Decodes a column of numbers; one that is absent reads as zeros. False if it is malformed. */
bool columns_numbers(const struct columns *columns, size_t index, int64_t *values);
