#include "runtimes/python/lines.h"

#include "profile/bisect.h"
#include "unwind/cursor.h"

#define INSTRUCTION_SIZE 2
#define PAIR_HAS_NO_LINE (-128)

/* The kinds of entries from 3.11 on. Those before the first of these stay on their line. */
enum {
	ENTRY_ONE_LINE = 10, /* and the next two, which add 1 and 2 */
	ENTRY_NO_COLUMNS = 13,
	ENTRY_LONG,
	ENTRY_NO_LINE,
};

#define ENTRY_START 0x80
#define VARINT_BITS 6
#define VARINT_GOES_ON (1 << VARINT_BITS)

static void append(GArray *lines, uint32_t size, int64_t line)
{
	struct python_line *last =
		lines->len ? &g_array_index(lines, struct python_line, lines->len - 1) : NULL;
	uint32_t start = last ? last->end : 0;
	struct python_line next = { .end = start + MIN(size, UINT32_MAX - start),
				    .line = line > 0 && line <= INT32_MAX ? line : 0 };
	if (last && last->line == next.line)
		*last = next;
	else if (next.end > start)
		g_array_append_val(lines, next);
}

/* Each pair has a distance in the bytecode, and the change of line after it. */
static void decode_changes(GArray *lines, int64_t line, struct cursor table)
{
	while (cursor_left(&table) >= 2) {
		append(lines, cursor_u8(&table), line);
		line += (int8_t)cursor_u8(&table);
	}
	append(lines, UINT32_MAX, line);
}

/* Each pair has a size in the bytecode, and the change of line before it. */
static void decode_pairs(GArray *lines, int64_t line, struct cursor table)
{
	while (cursor_left(&table) >= 2) {
		uint8_t size = cursor_u8(&table);
		int8_t change = (int8_t)cursor_u8(&table);
		line += change == PAIR_HAS_NO_LINE ? 0 : change;
		append(lines, size, change == PAIR_HAS_NO_LINE ? 0 : line);
	}
}

static int64_t read_signed(struct cursor *table)
{
	uint64_t value = 0;
	uint8_t byte = VARINT_GOES_ON;
	for (unsigned shift = 0; shift <= 32 && byte & VARINT_GOES_ON; shift += VARINT_BITS) {
		byte = cursor_u8(table);
		value |= (uint64_t)(byte % VARINT_GOES_ON) << shift;
	}
	return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

/* Only an entry's first byte has its top bit set, so the columns need not be understood. */
static void decode_entries(GArray *lines, int64_t line, struct cursor table)
{
	while (cursor_left(&table)) {
		uint8_t first = cursor_u8(&table);
		unsigned kind = first >> 3 & 15;
		if (!(first & ENTRY_START))
			continue;
		if (kind == ENTRY_NO_COLUMNS || kind == ENTRY_LONG)
			line += read_signed(&table);
		else if (kind >= ENTRY_ONE_LINE && kind != ENTRY_NO_LINE)
			line += kind - ENTRY_ONE_LINE;
		append(lines, ((first & 7) + 1) * INSTRUCTION_SIZE,
		       kind == ENTRY_NO_LINE ? 0 : line);
	}
}

GArray *python_lines_decode(unsigned minor, int32_t first_line, const uint8_t *table, size_t size)
{
	GArray *lines = g_array_new(false, false, sizeof(struct python_line));
	if (minor < 10)
		decode_changes(lines, first_line, cursor_over(table, size));
	else if (minor == 10)
		decode_pairs(lines, first_line, cursor_over(table, size));
	else
		decode_entries(lines, first_line, cursor_over(table, size));
	return lines;
}

uint32_t python_lines_find(const GArray *lines, uint32_t offset)
{
	size_t passed =
		BISECT(i, lines->len, g_array_index(lines, struct python_line, i).end <= offset);
	return passed < lines->len ? g_array_index(lines, struct python_line, passed).line : 0;
}
