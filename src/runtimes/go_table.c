#include "runtimes/go_table.h"

#include <string.h>

#include "profile/bisect.h"
#include "profile/model.h"
#include "runtimes/go_frame.h"
#include "runtimes/go_layout.h"
#include "symbols/ranges.h"
#include "symbols/source_frame.h"
#include "unwind/cursor.h"

#define MODULE_TEXT 22
/* Where the description has the base of the functions' data differs between versions. */
#define MODULE_FIRST_CANDIDATE 38
#define TRIED_FUNCTIONS 200
#define INLINE_INDEX_TABLE 2
#define INLINE_TREE_DATA 3
#define IS_TOP_FRAME 1
#define WRITES_STACK_POINTER 2

/* The words of the header that follow the magic number. */
enum header_word {
	FUNCTION_COUNT,
	FILE_COUNT,
	TEXT,
	NAMES,
	UNIT_FILES,
	FILES,
	VALUES,
	FUNCTIONS,
	HEADER_WORDS
};

/* The 32-bit fields of a function's record. Go 1.20 has its first line after them. */
enum field {
	FIELD_NAME = 1,
	FIELD_FRAME_SIZES = 4,
	FIELD_FILES,
	FIELD_LINES,
	FIELD_TABLE_COUNT,
	FIELD_UNIT,
	FIELD_END
};

struct go_table {
	struct function_table interface; /* comes first */
	struct image_file *file;
	GBytes *content;
	const uint8_t *bytes;
	size_t size;
	uint64_t header[HEADER_WORDS];
	uint8_t instruction_size; /* the unit of lengths */
	bool is_1_20;
	uint64_t function_data; /* or 0 */
};

struct inlined_call {
	const char *name;
	uint64_t call; /* an address in its caller */
};

static struct cursor cursor_at(const struct go_table *table, uint64_t offset)
{
	offset = MIN(offset, table->size);
	return cursor_over(table->bytes + offset, table->size - offset);
}

static uint32_t word_at(const struct go_table *table, uint64_t base, uint64_t index)
{
	struct cursor cursor = cursor_at(table, base + index * sizeof(uint32_t));
	return cursor_u32(&cursor);
}

/* NULL unless a text starts just there. */
static const char *text_at(const struct go_table *table, enum header_word part, uint32_t offset)
{
	uint64_t at = table->header[part] + offset;
	if (at >= table->size || (offset && (!at || table->bytes[at - 1])) || !table->bytes[at])
		return NULL;
	return memchr(table->bytes + at, 0, table->size - at) ? (const char *)table->bytes + at
							      : NULL;
}

static struct table_function function_at(const struct go_table *table, uint64_t index)
{
	uint64_t functions = table->header[FUNCTIONS];
	size_t record = functions + word_at(table, functions, 2 * index + 1);
	return (struct table_function){ text_at(table, NAMES, word_at(table, record, FIELD_NAME)),
					table->header[TEXT] + word_at(table, functions, 2 * index),
					table->header[TEXT] +
						word_at(table, functions, 2 * index + 2),
					record };
}

static bool find_function(const struct function_table *interface, uint64_t address,
			  struct table_function *function)
{
	const struct go_table *table = (const struct go_table *)interface;
	size_t passed = BISECT(
		i, table->header[FUNCTION_COUNT],
		table->header[TEXT] + word_at(table, table->header[FUNCTIONS], 2 * i) <= address);
	if (passed)
		*function = function_at(table, passed - 1);
	return passed && function->name && address < function->end;
}

static void list_functions(const struct function_table *interface, GArray *ranges)
{
	const struct go_table *table = (const struct go_table *)interface;
	/* The file says how many there are, and each takes two words of it. */
	uint64_t count = MIN(table->header[FUNCTION_COUNT], table->size / (2 * sizeof(uint32_t)));
	for (uint64_t i = 0; i < count; i++) {
		struct table_function function = function_at(table, i);
		ranges_add(ranges, function.start, function.end, 0);
	}
}

/* A table is pairs of a change of the value, in zigzag form, and the length that it holds for. */
static int32_t value_at(const struct go_table *table, const struct table_function *function,
			uint32_t offset, uint64_t address)
{
	struct cursor cursor = cursor_at(table, table->header[VALUES] + offset);
	uint32_t value = UINT32_MAX;
	for (uint64_t end = function->start; offset;) {
		uint32_t change = cursor_uleb(&cursor), length = cursor_uleb(&cursor);
		if (!length || (!change && end != function->start))
			break;
		value += (change >> 1) ^ -(change & 1);
		end += (uint64_t)length * table->instruction_size;
		if (address < end)
			return (int32_t)value;
	}
	return -1;
}

static int32_t field_value(const struct go_table *table, const struct table_function *function,
			   enum field field, uint64_t address)
{
	return value_at(table, function, word_at(table, function->record, field), address);
}

/* From the lowest byte: an id, the flags, nothing, and the number of data. */
static uint32_t last_field(const struct go_table *table, const struct table_function *function)
{
	return word_at(table, function->record, FIELD_END + table->is_1_20);
}

static struct unwind_rule find_rule(const struct function_table *interface,
				    const struct table_function *function, uint64_t address)
{
	const struct go_table *table = (const struct go_table *)interface;
	if (last_field(table, function) >> 8 & (IS_TOP_FRAME | WRITES_STACK_POINTER))
		return (struct unwind_rule){ .kind = RULE_ENTRY };
	int32_t size = field_value(table, function, FIELD_FRAME_SIZES, address);
	if (size < 0 || size > INT32_MAX - WORD_SIZE)
		return (struct unwind_rule){ .kind = RULE_MALFORMED };
	return go_frame_rule(function->name, size);
}

/* The offsets of the function's other tables follow its fields, and then those of its data. */
static uint32_t extra_field(const struct go_table *table, const struct table_function *function,
			    uint64_t index)
{
	return word_at(table, function->record, FIELD_END + table->is_1_20 + 1 + index);
}

static uint32_t inline_tree_of(const struct go_table *table, const struct table_function *function)
{
	uint32_t table_count = word_at(table, function->record, FIELD_TABLE_COUNT);
	bool has_tree = table_count > INLINE_INDEX_TABLE &&
			last_field(table, function) >> 24 > INLINE_TREE_DATA;
	return has_tree ? extra_field(table, function, (uint64_t)table_count + INLINE_TREE_DATA)
			: UINT32_MAX;
}

static bool read_inlined_call(const struct go_table *table, const struct table_function *function,
			      int32_t index, struct inlined_call *call)
{
	uint32_t fields[5], tree = inline_tree_of(table, function);
	size_t size = (table->is_1_20 ? 4 : 5) * sizeof(*fields), name_at = table->is_1_20 ? 1 : 3;
	if (index < 0 || tree == UINT32_MAX || !table->function_data ||
	    image_file_read(table->file, table->function_data + tree + index * size, fields,
			    size) != size)
		return false;
	*call = (struct inlined_call){ text_at(table, NAMES, fields[name_at]),
				       function->start + fields[name_at + 1] };
	return call->name && fields[name_at] && call->call < function->end;
}

static struct source_frame describe(const struct go_table *table,
				    const struct table_function *function, const char *name,
				    uint64_t address)
{
	int32_t file = field_value(table, function, FIELD_FILES, address);
	int32_t line = field_value(table, function, FIELD_LINES, address);
	uint64_t index = (uint64_t)word_at(table, function->record, FIELD_UNIT) + (uint32_t)file;
	const char *path =
		file < 0 ? NULL
			 : text_at(table, FILES, word_at(table, table->header[UNIT_FILES], index));
	return (struct source_frame){ .function = name,
				      .source = path,
				      .definition_source = path,
				      .line = path ? MAX(line, 0) : 0 };
}

static void add_frames(const struct function_table *interface,
		       const struct table_function *function, uint64_t address, GArray *frames)
{
	const struct go_table *table = (const struct go_table *)interface;
	size_t first = frames->len;
	uint32_t indices = extra_field(table, function, INLINE_INDEX_TABLE);
	for (struct inlined_call call;
	     frames->len - first < PROFILE_MAX_INLINE_DEPTH - 1 &&
	     read_inlined_call(table, function, value_at(table, function, indices, address), &call);
	     address = call.call) {
		struct source_frame inner = describe(table, function, call.name, address);
		g_array_insert_val(frames, first, inner);
	}
	struct source_frame outer = describe(table, function, function->name, address);
	g_array_insert_val(frames, first, outer);
}

static bool has_sound_trees(const struct go_table *table)
{
	for (uint64_t i = 0; i < MIN(table->header[FUNCTION_COUNT], TRIED_FUNCTIONS); i++) {
		struct table_function function = function_at(table, i);
		struct inlined_call call;
		if (inline_tree_of(table, &function) != UINT32_MAX &&
		    !read_inlined_call(table, &function, 0, &call))
			return false;
	}
	return true;
}

static void find_function_data(struct go_table *table, const struct go_layout *layout)
{
	for (size_t i = MODULE_FIRST_CANDIDATE; i < GO_MODULE_WORDS; i++) {
		table->function_data = layout->module[i];
		if (has_sound_trees(table))
			return;
	}
	table->function_data = 0;
}

static void free_table(struct function_table *interface)
{
	struct go_table *table = (struct go_table *)interface;
	image_file_free(table->file);
	g_bytes_unref(table->content);
	g_free(table);
}

struct function_table *go_table_new(const struct image_file *file)
{
	g_autoptr(Elf) elf = image_file_elf(file);
	struct go_layout layout;
	if (!go_layout_find(file, elf, &layout))
		return NULL;
	struct go_table *table = g_new0(struct go_table, 1);
	table->interface = (struct function_table){ .find = find_function,
						    .list = list_functions,
						    .rule = find_rule,
						    .add_frames = add_frames,
						    .free = free_table };
	table->file = image_file_ref((struct image_file *)file);
	table->content = image_file_read_bytes(file, layout.table, layout.table_size);
	table->bytes = g_bytes_get_data(table->content, &table->size);
	struct cursor cursor = cursor_at(table, 0);
	uint32_t magic = cursor_u32(&cursor);
	table->instruction_size = (uint8_t)(cursor_u32(&cursor) >> 16);
	for (size_t i = 0; i < HEADER_WORDS; i++)
		table->header[i] = cursor_u64(&cursor);
	table->is_1_20 = magic == GO_MAGIC_1_20;
	table->header[TEXT] = layout.module[MODULE_TEXT] ?: table->header[TEXT];
	if ((!table->is_1_20 && magic != GO_MAGIC_1_18) || !table->header[TEXT] ||
	    !table->instruction_size || table->header[FUNCTION_COUNT] > table->size) {
		free_table(&table->interface);
		return NULL;
	}
	find_function_data(table, &layout);
	return &table->interface;
}
