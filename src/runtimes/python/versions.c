#include "runtimes/python/versions.h"

#include <glib.h>
#include <string.h>

#define COOKIE "xdebugpy"
#define TABLE_VERSION 8
#define TABLE_IS_FREE_THREADED 16
#define USUAL_KIND_SHIFT 2
/* From 3.14 on, a free-threaded build gives the field before it a byte of its own. */
#define FREE_THREADED_KIND_SHIFT 8
#define UTF8_FIELDS_SIZE 16

#define OLD_OBJECTS                                                                          \
	.interpreter_next = 0, .thread_next = 8, .thread_interpreter = 16, .object_type = 8, \
	.bytes_size = 16, .bytes_data = 32, .string_length = 16, .string_state = 32,         \
	.string_kind_shift = USUAL_KIND_SHIFT

#define FRAME_OBJECTS                                                                              \
	OLD_OBJECTS, .runtime_interpreters = 32, .runtime_finalizer = 16, .runtime_gil = 352,      \
		     .interpreter_threads = 8, .interpreter_modules = 856, .thread_id = 176,       \
		     .thread_frame = 24, .frame_previous = 24, .frame_code = 32,                   \
		     .code_first_line = 40, .code_file = 104, .code_name = 112, .code_lines = 120, \
		     .string_ascii_data = 48, .string_other_data = 72

#define CFRAMES                                                                               \
	OLD_OBJECTS, .runtime_interpreters = 40, .runtime_finalizer = 24, .thread_frame = 56, \
		     .frame_instruction = 56, .code_file = 112, .code_name = 128,             \
		     .code_lines = 136

/* For a version with a table, each number is where the table has the offset. */
static const struct python_layout layouts[] = {
	{ .minor = 9, FRAME_OBJECTS, .frame_instruction = 104 },
	{ .minor = 10, FRAME_OBJECTS, .frame_instruction = 96 },
	{ .minor = 11,
	  CFRAMES,
	  .runtime_gil = 360,
	  .interpreter_threads = 16,
	  .interpreter_modules = 888,
	  .thread_id = 152,
	  .cframe_frame = 8,
	  .cframe_previous = 16,
	  .frame_previous = 48,
	  .frame_code = 32,
	  .frame_owner = 68,
	  .code_bytecode = 184,
	  .code_first_line = 72,
	  .string_ascii_data = 48,
	  .string_other_data = 72 },
	{ .minor = 12,
	  CFRAMES,
	  .interpreter_gil = 384,
	  .interpreter_threads = 72,
	  .interpreter_modules = 944,
	  .thread_id = 136,
	  .cframe_frame = 0,
	  .cframe_previous = 8,
	  .frame_previous = 8,
	  .frame_code = 0,
	  .frame_owner = 70,
	  .code_bytecode = 192,
	  .code_first_line = 68,
	  .string_ascii_data = 40,
	  .string_other_data = 56 },
	{ .minor = 13,
	  .runtime_interpreters = 40,
	  .runtime_finalizer = 32,
	  .interpreter_gil = 112,
	  .interpreter_next = 64,
	  .interpreter_threads = 72,
	  .interpreter_modules = 88,
	  .thread_next = 168,
	  .thread_interpreter = 176,
	  .thread_id = 192,
	  .thread_frame = 184,
	  .frame_previous = 232,
	  .frame_code = 240,
	  .frame_instruction = 248,
	  .frame_owner = 264,
	  .code_bytecode = 344,
	  .code_first_line = 312,
	  .code_name = 296,
	  .code_file = 280,
	  .code_lines = 304,
	  .object_type = 360,
	  .bytes_size = 520,
	  .bytes_data = 528,
	  .string_length = 552,
	  .string_state = 544,
	  .string_ascii_data = 560 },
	{ .minor = 14,
	  .runtime_interpreters = 40,
	  .runtime_finalizer = 32,
	  .interpreter_gil = 120,
	  .interpreter_next = 64,
	  .interpreter_threads = 72,
	  .interpreter_modules = 96,
	  .thread_next = 192,
	  .thread_interpreter = 200,
	  .thread_id = 216,
	  .thread_frame = 208,
	  .frame_previous = 256,
	  .frame_code = 264,
	  .frame_instruction = 272,
	  .frame_owner = 288,
	  .frame_copy = 304,
	  .code_copies = 392,
	  .code_bytecode = 384,
	  .code_first_line = 352,
	  .code_name = 336,
	  .code_file = 320,
	  .code_lines = 344,
	  .object_type = 408,
	  .bytes_size = 600,
	  .bytes_data = 608,
	  .string_length = 632,
	  .string_state = 624,
	  .string_ascii_data = 640 },
	{ .minor = 15,
	  .runtime_interpreters = 40,
	  .runtime_finalizer = 32,
	  .interpreter_gil = 120,
	  .interpreter_next = 64,
	  .interpreter_threads = 72,
	  .interpreter_modules = 96,
	  .thread_next = 192,
	  .thread_interpreter = 200,
	  .thread_id = 240,
	  .thread_frame = 208,
	  .frame_previous = 320,
	  .frame_code = 328,
	  .frame_instruction = 336,
	  .frame_owner = 352,
	  .frame_copy = 368,
	  .code_copies = 456,
	  .code_bytecode = 448,
	  .code_first_line = 416,
	  .code_name = 400,
	  .code_file = 384,
	  .code_lines = 408,
	  .object_type = 472,
	  .bytes_size = 696,
	  .bytes_data = 704,
	  .string_length = 728,
	  .string_state = 720,
	  .string_ascii_data = 736 },
};

G_STATIC_ASSERT(G_N_ELEMENTS(layouts) == PYTHON_LAST_MINOR - PYTHON_FIRST_MINOR + 1);

static uint64_t entry_at(const uint8_t *table, size_t offset)
{
	uint64_t entry;
	memcpy(&entry, table + offset, sizeof(entry));
	return entry;
}

unsigned python_table_minor(const uint8_t table[PYTHON_TABLE_SIZE])
{
	uint64_t version = entry_at(table, TABLE_VERSION);
	return !memcmp(table, COOKIE, strlen(COOKIE)) && version >> 24 == 3
		       ? (uint8_t)(version >> 16)
		       : 0;
}

/* The table of a release's early previews is laid out in other ways. */
static bool is_plausible(const struct python_layout *layout)
{
	return layout->thread_next == 8 && layout->thread_interpreter == 16 &&
	       layout->frame_previous == 8 && layout->frame_owner > layout->frame_instruction &&
	       layout->code_file < layout->code_name && layout->code_name < layout->code_lines &&
	       layout->bytes_data == layout->bytes_size + 16 &&
	       layout->string_ascii_data == layout->string_state + 8;
}

static bool read_table(const uint8_t *table, struct python_layout *layout)
{
	uint16_t fields[sizeof(*layout) / sizeof(uint16_t)];
	memcpy(fields, layout, sizeof(fields));
	for (size_t i = 1; i < G_N_ELEMENTS(fields); i++) {
		uint64_t offset = fields[i] ? entry_at(table, fields[i]) : 0;
		if (offset > UINT16_MAX)
			return false;
		fields[i] = offset;
	}
	memcpy(layout, fields, sizeof(fields));
	layout->string_other_data = layout->string_ascii_data + UTF8_FIELDS_SIZE;
	layout->string_kind_shift = layout->minor > 13 && entry_at(table, TABLE_IS_FREE_THREADED)
					    ? FREE_THREADED_KIND_SHIFT
					    : USUAL_KIND_SHIFT;
	return is_plausible(layout);
}

bool python_layout_of(unsigned minor, const uint8_t table[PYTHON_TABLE_SIZE],
		      struct python_layout *layout)
{
	if (minor < PYTHON_FIRST_MINOR || minor > PYTHON_LAST_MINOR)
		return false;
	*layout = layouts[minor - PYTHON_FIRST_MINOR];
	return minor < PYTHON_FIRST_MINOR_WITH_TABLE ||
	       (python_table_minor(table) == minor && read_table(table, layout));
}
