/* The target for perf maps and jitdump files, and for the names in them. */
#include <string.h>

#include "runtimes/jit_names.h"
#include "runtimes/jit_reader.h"
#include "targets.h"

#define DUMP_MAGIC "DTiJ"
#define NOW 1000
#define PROBE_DISTANCE 0x100
#define PROBES 16

static struct jit_table *read_in_pieces(GBytes *input, size_t piece_size)
{
	size_t size;
	const char *bytes = g_bytes_get_data(input, &size);
	struct jit_table *table = jit_table_new(NULL, 0);
	SCOPED(jit_reader) reader;
	jit_reader_init(&reader, *bytes == *DUMP_MAGIC ? JIT_DUMP : JIT_PERF_MAP);
	for (size_t at = 0; at < size; at += piece_size)
		jit_reader_take(&reader, table, bytes + at, MIN(piece_size, size - at), 1, NOW);
	return table;
}

/* A file grows while it is read, and where the pieces end must not matter. */
static bool run_jit(GBytes *input)
{
	AUTO(jit_table) whole = read_in_pieces(input, g_bytes_get_size(input));
	AUTO(jit_table) pieces = read_in_pieces(input, 1 + fuzz_digest(input) % 100);
	AUTO(profile) profile = profile_new();
	bool has_name = false;
	for (uint64_t i = 0; i < PROBES; i++) {
		uint64_t address = i / 2 * PROBE_DISTANCE;
		int64_t time = i % 2 ? NOW : 2;
		const struct jit_entry *entry = jit_table_find(whole, address, time);
		const struct jit_entry *same = jit_table_find(pieces, address, time);
		g_assert_cmpstr(entry ? entry->name : NULL, ==, same ? same->name : NULL);
		if (!entry)
			continue;
		g_assert_true(entry->start <= address && address < entry->end);
		g_assert_cmpuint(jit_names_add_frame(profile, whole, entry->name), !=, 0);
		has_name = true;
	}
	return has_name;
}

static void add_jit_seeds(GPtrArray *seeds)
{
	seeds_add_text(seeds,
		       "100 20 JS:*get size /my app/a.js:12:5\n0x200\t0x80  py::T.f:/d.py\r\n"
		       "7 0 java.lang.String.length\n300 100 \0377 7\n380 200 _Z3fooi\n"
		       "600 1 Eval:~ file:///c.js:1:1\n");
	/* The header, a load at the time 1, and a move at the time 3. */
	struct {
		uint64_t header[5];
		uint64_t load[7];
		char name[8];
		uint64_t move[8];
	} dump = { { 0, sizeof(dump.header) },
		   { (sizeof(dump.load) + sizeof(dump.name)) << 32, 1, 0, 0, 0x100, 0x20 },
		   "_Z3fooi",
		   { sizeof(dump.move) << 32 | 1, 3, 0, 0, 0x100, 0x200, 0x20 } };
	memcpy(dump.header, DUMP_MAGIC, strlen(DUMP_MAGIC));
	g_ptr_array_add(seeds, g_bytes_new(&dump, sizeof(dump)));
}

const struct fuzz_target fuzz_jit = { "jit", run_jit, add_jit_seeds };
