#include "profile/column.h"

#include <string.h>

#define MAX_VARINT_SIZE 10

/* Stored in files. */
enum encoding {
	ENCODING_CONSTANT,
	ENCODING_PLAIN,
	ENCODING_DELTA,
};

static uint64_t zigzag(uint64_t value)
{
	return (value << 1) ^ -(value >> 63);
}

static uint64_t unzigzag(uint64_t value)
{
	return (value >> 1) ^ -(value & 1);
}

/* Up to 64 bits, 9/64 is as good as a seventh. */
static size_t varint_size(uint64_t value)
{
	return ((63 ^ __builtin_clzll(value | 1)) * 9U + 73) / 64;
}

static uint8_t *encode_varint(uint8_t *out, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		*out++ = value | 0x80;
	*out++ = value;
	return out;
}

/* As next_number(), it has no branch on a length of up to four bytes. It may write all four. */
static inline uint8_t *encode_number(uint8_t *out, uint64_t value)
{
	if (value >> 28)
		return encode_varint(out, value);
	size_t size = varint_size(value);
	uint32_t word = (value & 0x3fff) | (value >> 14) << 16;
	word = (word & 0x007f007f) | (word & 0x3f803f80) << 1 | 0x00808080 >> (32 - 8 * size);
	memcpy(out, &word, sizeof(word));
	return out + size;
}

void column_put_varint(GByteArray *out, uint64_t value)
{
	uint8_t bytes[MAX_VARINT_SIZE];
	g_byte_array_append(out, bytes, encode_varint(bytes, value) - bytes);
}

void column_put_header(GByteArray *out, size_t rows, size_t columns)
{
	column_put_varint(out, rows);
	column_put_varint(out, columns);
}

static enum encoding choose_encoding(const int64_t *values, size_t count, size_t *size)
{
	if (!count || !memcmp(values, values + 1, (count - 1) * sizeof(*values))) {
		*size = varint_size(zigzag(values[0]));
		return ENCODING_CONSTANT;
	}
	size_t plain_size = 0;
	size_t delta_size = 0;
	uint64_t previous = 0;
	for (size_t i = 0; i < count; i++) {
		plain_size += varint_size(zigzag(values[i]));
		delta_size += varint_size(zigzag(values[i] - previous));
		previous = values[i];
	}
	*size = MIN(plain_size, delta_size);
	return delta_size < plain_size ? ENCODING_DELTA : ENCODING_PLAIN;
}

void column_put_numbers(GByteArray *out, const int64_t *values, size_t count)
{
	size_t size;
	enum encoding encoding = choose_encoding(values, count, &size);
	column_put_varint(out, 1 + size);
	column_put_varint(out, encoding);

	size_t start = out->len;
	uint8_t *at = g_byte_array_set_size(out, start + size + sizeof(uint32_t))->data + start;
	uint64_t base = 0;
	for (size_t i = 0; i < (encoding == ENCODING_CONSTANT ? 1 : count); i++) {
		at = encode_number(at, zigzag(values[i] - base));
		if (encoding == ENCODING_DELTA)
			base = values[i];
	}
	g_byte_array_set_size(out, start + size);
}

void column_put_bytes(GByteArray *out, const GByteArray *content)
{
	column_put_varint(out, content->len);
	g_byte_array_append(out, content->data, content->len);
}

bool columns_open(GBytes *payload, struct columns *columns)
{
	struct cursor cursor =
		cursor_over(g_bytes_get_data(payload, NULL), g_bytes_get_size(payload));
	columns->rows = cursor_uleb(&cursor);
	columns->count = cursor_uleb(&cursor);
	if (columns->rows > COLUMN_MAX_ROWS || columns->count > COLUMN_MAX_COUNT)
		return false;
	for (size_t i = 0; i < columns->count; i++)
		columns->content[i] = cursor_take(&cursor, cursor_uleb(&cursor));
	return !cursor.failed;
}

/* Lengths vary at random, so a varint of up to four bytes is decoded without a branch on them. */
static inline uint64_t next_number(struct cursor *cursor)
{
	uint32_t word = UINT32_MAX;
	if (cursor_left(cursor) >= sizeof(word))
		memcpy(&word, cursor->at, sizeof(word));
	uint32_t last_bytes = ~word & 0x80808080;
	if (!last_bytes)
		return unzigzag(cursor_uleb(cursor));
	cursor->at += __builtin_ctz(last_bytes) / 8 + 1;
	word &= last_bytes ^ (last_bytes - 1);
	word = (word & 0x007f007f) | (word & 0x7f007f00) >> 1;
	return unzigzag((word & 0x3fff) | (word >> 16) << 14);
}

static void fill(int64_t *values, size_t count, int64_t value)
{
	for (size_t i = 0; i < count; i++)
		values[i] = value;
}

bool columns_numbers(const struct columns *columns, size_t index, int64_t *values)
{
	size_t rows = columns->rows;
	if (index >= columns->count) {
		fill(values, rows, 0);
		return true;
	}
	struct cursor cursor = columns->content[index];
	uint64_t sum = 0;
	switch (cursor_u8(&cursor)) {
	case ENCODING_CONSTANT:
		fill(values, rows, (int64_t)next_number(&cursor));
		break;
	case ENCODING_PLAIN:
		for (size_t i = 0; i < rows; i++)
			values[i] = (int64_t)next_number(&cursor);
		break;
	case ENCODING_DELTA:
		for (size_t i = 0; i < rows; i++) {
			sum += next_number(&cursor);
			values[i] = (int64_t)sum;
		}
		break;
	default:
		fill(values, rows, 0);
		return false;
	}
	return !cursor.failed;
}
