#include "runtimes/jit_reader.h"

#include <string.h>

#include "unwind/cursor.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define DUMP_MAGIC 0x4a695444
#define DUMP_HEADER_SIZE 40
#define HAS_PROCESSOR_STAMPS 1
#define RECORD_HEADER_SIZE 16

enum record_type {
	CODE_LOAD,
	CODE_MOVE,
};

struct delivery {
	struct jit_reader *reader;
	struct jit_table *table;
	int64_t since;
	int64_t now;
};

void jit_reader_init(struct jit_reader *reader, enum jit_format format)
{
	*reader = (struct jit_reader){ format, .rest = g_byte_array_new() };
}

void jit_reader_deinit(struct jit_reader *reader)
{
	g_byte_array_unref(reader->rest);
}

static bool read_hexadecimal(char **at, uint64_t *number)
{
	const char *start = *at;
	*number = g_ascii_strtoull(start, at, 16);
	return g_ascii_isxdigit(start[strspn(start, " \t")]) && (**at == ' ' || **at == '\t');
}

/* A line is "START SIZE NAME". Returns how many bytes it has used, as do the next two. */
static size_t take_line(const struct delivery *delivery, const uint8_t *bytes, size_t size)
{
	struct jit_reader *reader = delivery->reader;
	const uint8_t *end = memchr(bytes, '\n', size);
	reader->is_damaged = (end ? (size_t)(end - bytes) : size) >= JIT_MAX_RECORD_SIZE;
	if (!end || reader->is_damaged)
		return 0;
	g_autofree char *line = g_strchomp(g_strndup((const char *)bytes, end - bytes));
	char *at = line + (g_str_has_prefix(line, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0);
	uint64_t start, length;
	if (!read_hexadecimal(&at, &start) || !read_hexadecimal(&at, &length))
		reader->bad_lines += *line != '\0';
	else if (length)
		jit_table_add(delivery->table, start, length, at + strspn(at, " \t"),
			      delivery->since);
	else
		jit_table_define(delivery->table, start, at + 1);
	return end + 1 - bytes;
}

static size_t take_header(const struct delivery *delivery, const uint8_t *bytes, size_t size)
{
	struct jit_reader *reader = delivery->reader;
	if (size < DUMP_HEADER_SIZE)
		return 0;
	struct cursor header = cursor_over(bytes, size);
	uint32_t magic = cursor_u32(&header);
	cursor_u32(&header); /* the version */
	uint32_t header_size = cursor_u32(&header);
	cursor_bytes(&header, 20); /* the machine, padding, the process and the time */
	reader->is_timed = !(cursor_u64(&header) & HAS_PROCESSOR_STAMPS);
	reader->is_damaged = magic != DUMP_MAGIC || header_size < DUMP_HEADER_SIZE;
	reader->has_started = true;
	return header_size;
}

static size_t take_record(const struct delivery *delivery, const uint8_t *bytes, size_t size)
{
	struct jit_reader *reader = delivery->reader;
	struct cursor record = cursor_over(bytes, size);
	uint32_t type = cursor_u32(&record), record_size = cursor_u32(&record);
	int64_t stamp = (int64_t)cursor_u64(&record);
	if (size < RECORD_HEADER_SIZE || size < MIN(record_size, JIT_MAX_RECORD_SIZE))
		return 0;
	reader->is_damaged = record_size < RECORD_HEADER_SIZE;
	if (reader->is_damaged || type > CODE_MOVE)
		return record_size;
	/* Some writers use another clock, or none. */
	reader->is_timed &= stamp > 0 && stamp <= delivery->now + reader->clock_lead;
	int64_t time = reader->is_timed ? stamp - reader->clock_lead : delivery->since;
	reader->last_stamp = MAX(reader->last_stamp, time);
	record = cursor_over(bytes + RECORD_HEADER_SIZE,
			     MIN(record_size, JIT_MAX_RECORD_SIZE) - RECORD_HEADER_SIZE);
	cursor_bytes(&record, 16); /* the process, the thread and the mapping */
	uint64_t address = cursor_u64(&record), second = cursor_u64(&record),
		 third = cursor_u64(&record);
	if (type == CODE_MOVE) {
		jit_table_move(delivery->table, address, second, third, time);
		return record_size;
	}
	const char *name = cursor_string(&record);
	if (*name)
		jit_table_add(delivery->table, address, second, name, time);
	return record_size;
}

void jit_reader_take(struct jit_reader *reader, struct jit_table *table, const void *bytes,
		     size_t size, int64_t since, int64_t now)
{
	size_t skipped = MIN(reader->to_skip, size);
	reader->to_skip -= skipped;
	if (reader->is_damaged || skipped == size)
		return;
	GByteArray *rest =
		g_byte_array_append(reader->rest, (const uint8_t *)bytes + skipped, size - skipped);
	struct delivery delivery = { reader, table, since, now };
	size_t at = 0;
	for (size_t used = 1; used && at < rest->len && !reader->is_damaged; at += used) {
		if (reader->format == JIT_PERF_MAP)
			used = take_line(&delivery, rest->data + at, rest->len - at);
		else
			used = (reader->has_started ? take_record : take_header)(
				&delivery, rest->data + at, rest->len - at);
	}
	reader->to_skip = at - MIN(at, rest->len);
	g_byte_array_remove_range(rest, 0, MIN(at, rest->len));
}
