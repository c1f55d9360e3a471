/* Targets for what is read from a Python interpreter. The first byte chooses its version. */
#include <string.h>

#include "../unit/python_properties.h"
#include "runtimes/python/versions.h"
#include "targets.h"
#include "unwind/cursor.h"

#define LINE_FORMATS 3

static struct cursor cursor_of(GBytes *input)
{
	return cursor_over(g_bytes_get_data(input, NULL), g_bytes_get_size(input));
}

static bool run_lines(GBytes *bytes)
{
	struct cursor input = cursor_of(bytes);
	unsigned minor = PYTHON_FIRST_MINOR + cursor_u8(&input) % LINE_FORMATS;
	int32_t first_line = (int32_t)cursor_uleb(&input);
	return python_check_lines(minor, first_line, input.at, cursor_left(&input));
}

static void add_lines_seeds(GPtrArray *seeds)
{
	seeds_add_text(seeds, "\x03\x0a\x02\x01\xff\x7f\x04\x80");
	seeds_add_text(seeds, "\x01\x0a\x02\x01\x04\x80\xfe\x81");
	seeds_add_text(seeds, "\x02\x0a\x80\x01\xd9\x04\x08\xe8\x41\x02\xf0\x03\x01\x01\x01\xff");
}

const struct fuzz_target fuzz_python_lines = { "python_lines", run_lines, add_lines_seeds };

static bool run_memory(GBytes *bytes)
{
	struct cursor input = cursor_of(bytes);
	unsigned kind = cursor_u8(&input) % SPECIMEN_KINDS;
	g_autoptr(GByteArray) memory = g_byte_array_sized_new(1);
	return python_check_memory(kind,
				   g_byte_array_append(memory, input.at, cursor_left(&input)));
}

static void add_memory_seeds(GPtrArray *seeds)
{
	for (uint8_t kind = 0; kind < SPECIMEN_KINDS; kind++)
		seeds_add_array(seeds, g_byte_array_prepend(python_specimen_new(kind), &kind, 1));
}

const struct fuzz_target fuzz_python_memory = { "python_memory", run_memory, add_memory_seeds };

static bool run_merge(GBytes *bytes)
{
	struct cursor input = cursor_of(bytes);
	uint8_t choice = cursor_u8(&input);
	return python_check_merge(choice / 2 % SPECIMEN_KINDS, choice % 2, input.at,
				  cursor_left(&input));
}

/* Three native frames, of which the second is the evaluator's and holds the last one's marker. */
static void add_merge_seeds(GPtrArray *seeds)
{
	seeds_add_text(seeds, "\x01\x10\x22\x30\x25");
	seeds_add_text(seeds, "\x07\x10\x22\x30\x01\x25");
}

const struct fuzz_target fuzz_python_merge = { "python_merge", run_merge, add_merge_seeds };
