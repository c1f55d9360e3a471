/* Perf maps and jitdump files: whole, in pieces and damaged. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include "os/cleanup.h"
#include "runtimes/jit_names.h"
#include "runtimes/jit_reader.h"

#define ENTRIES 300
#define SPACE (1 << 20)
#define LATER 1000000

struct piece {
	uint64_t start, size;
	char name[16];
};

static void append_words(GString *file, const uint64_t *words, size_t count)
{
	g_string_append_len(file, (const char *)words, (ssize_t)(count * sizeof(*words)));
}

/* Piece i is loaded at the time i + 1. */
static GString *write_file(enum jit_format format, struct piece *pieces, GRand *random)
{
	GString *file = g_string_new(format == JIT_PERF_MAP ? "\xef\xbb\xbf" : "");
	if (format == JIT_DUMP)
		append_words(file, (uint64_t[5]){ 0x14a695444, 40 }, 5);
	for (size_t i = 0; i < ENTRIES; i++) {
		struct piece *piece = &pieces[i];
		*piece = (struct piece){ g_rand_int(random) % SPACE,
					 .size = 1 + g_rand_int(random) % (2 << i % 17) };
		snprintf(piece->name, sizeof(piece->name), "code %zu", i);
		if (format == JIT_PERF_MAP) {
			g_string_append_printf(
				file, i % 2 ? "%lx %lx %s\n" : "0x%016lx\t0x%lX  %s\r\n\r\n",
				piece->start, piece->size, piece->name);
			continue;
		}
		uint64_t size = 56 + sizeof(piece->name) + piece->size;
		append_words(file,
			     (uint64_t[7]){ size << 32, i + 1, 0, 0, piece->start, piece->size },
			     7);
		g_string_append_len(file, piece->name, sizeof(piece->name));
		memset(g_string_set_size(file, file->len + piece->size)->str + file->len -
			       piece->size,
		       0xcc, piece->size);
	}
	return file;
}

static struct jit_table *read_in_pieces(enum jit_format format, const GString *file, GRand *random)
{
	struct jit_table *table = jit_table_new(NULL, 0);
	SCOPED(jit_reader) reader;
	jit_reader_init(&reader, format);
	for (size_t at = 0, size; at < file->len; at += size) {
		size = 1 + g_rand_int(random) % 5000;
		size = MIN(size, file->len - at);
		jit_reader_take(&reader, table, file->str + at, size, 0, LATER);
	}
	return table;
}

static void the_latest_piece_names_an_address(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	for (enum jit_format format = JIT_PERF_MAP; format <= JIT_DUMP; format++) {
		struct piece pieces[ENTRIES];
		g_autoptr(GString) file = write_file(format, pieces, random);
		AUTO(jit_table) table = read_in_pieces(format, file, random);
		for (int round = 0; round < 20000; round++) {
			uint64_t address = g_rand_int(random) % SPACE;
			int64_t time = format == JIT_DUMP ? g_rand_int_range(random, 0, ENTRIES + 1)
							  : ENTRIES;
			const char *expected = "";
			for (int64_t i = 0; i < time; i++)
				expected = address - pieces[i].start < pieces[i].size
						   ? pieces[i].name
						   : expected;
			const struct jit_entry *entry = jit_table_find(table, address, time);
			assert_string_equal(entry ? entry->name : "", expected);
		}
	}
}

static void damage_costs_only_names(void **state)
{
	size_t found = 0;
	for (uint32_t seed = 0; seed < 100; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		struct piece pieces[ENTRIES];
		g_autoptr(GString) file = write_file(seed % 2, pieces, random);
		for (int i = 0; i < 8; i++)
			file->str[g_rand_int(random) % MIN(file->len, 2000)] =
				(char)g_rand_int(random);
		AUTO(jit_table) table = read_in_pieces(seed % 2, file, random);
		AUTO(profile) profile = profile_new();
		for (size_t i = 0; i < ENTRIES; i++) {
			const struct jit_entry *entry =
				jit_table_find(table, pieces[i].start, LATER);
			found += entry && jit_names_add_frame(profile, table, entry->name);
		}
	}
	assert_in_range(found, 50 * ENTRIES, 100 * ENTRIES);
}

static void a_child_keeps_what_its_parent_had(void **state)
{
	AUTO(jit_table) parent = jit_table_new(NULL, 0);
	jit_table_add(parent, 100, 10, "before", 1);
	AUTO(jit_table) child = jit_table_new(parent, 2);
	jit_table_add(parent, 100, 10, "after", 3);
	assert_string_equal(jit_table_find(child, 105, 4)->name, "before");
	jit_table_move(parent, 100, 200, 10, 5);
	assert_null(jit_table_find(parent, 105, 5));
	assert_string_equal(jit_table_find(parent, 205, 5)->name, "after");
}

static void names_are_tidied(void **state)
{
	static const char *const cases[][3] = {
		{ "JS:*get size /my app/a.js:12:5", "get size", "/my app/a.js" },
		{ "JS:o*hot /a.js:4:13", "hot", "/a.js" },
		{ "JS:o+'hot /a.js:4:13", "hot", "/a.js" },
		{ "JS:+'other /a.js:4:13", "other", "/a.js" },
		{ "JS:open /a.js:4:13", "open", "/a.js" },
		{ "JS:~*star /a.js:4:13", "*star", "/a.js" },
		{ "LazyCompile:~run file:///b.mjs:3", "run", "/b.mjs" },
		{ "JS:^ node:fs:7:1", "(anonymous node:fs:7)", "node:fs" },
		{ "Eval:~ /c.js:1:1", "(script c.js)", "/c.js" },
		{ "py::Tree.insert:/d.py", "[trampoline]", "" },
		{ "_Z3fooi", "foo(int)", "" },
		{ "RegExp:a b", "RegExp:a b", "" },
	};
	AUTO(profile) profile = profile_new();
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		const struct frame *frame =
			profile_frame(profile, jit_names_add_frame(profile, NULL, cases[i][0]));
		assert_string_equal(profile_function(profile, frame->function)->name, cases[i][1]);
		assert_string_equal(profile_source(profile, frame->source)->path, cases[i][2]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_latest_piece_names_an_address),
		cmocka_unit_test(damage_costs_only_names),
		cmocka_unit_test(a_child_keeps_what_its_parent_had),
		cmocka_unit_test(names_are_tidied),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
