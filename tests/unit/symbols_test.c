/* Names, lines and inlined calls of real binaries, against llvm-symbolizer and objdump. */
#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>
#include <fcntl.h>

#include "runtimes/image_tables.h"
#include "symbols/demangle.h"
#include "symbols/image_names.h"
#include "symbols/ranges.h"
#include "symbols/symbol_table.h"
#include "tools.h"

#define ADDRESSES 1500

static const struct debug_search no_search;

static struct image_names *open_names(const char *path)
{
	AUTO(image_file) file = image_file_open(path);
	assert_non_null(file);
	AUTO(frame_table) table = image_tables_open(file);
	return image_names_new(file, table, &no_search, "");
}

static GArray *frames_at(struct image_names *names, uint64_t address, struct naming *naming)
{
	GArray *frames = g_array_new(false, false, sizeof(struct source_frame));
	image_names_find(names, NAMING_QUICK, address, frames);
	g_array_set_size(frames, 0);
	*naming = image_names_find(names, NAMING_FULL, address, frames);
	return frames;
}

/* Random addresses inside the functions that have call-frame information, as text. */
static char *choose_addresses(const char *path)
{
	AUTO(image_file) file = image_file_open(path);
	AUTO(frame_table) table = image_tables_open(file);
	g_autoptr(Elf) elf = image_file_elf(file);
	GElf_Shdr text;
	assert_non_null(image_file_section(elf, ".text", &text));
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	GString *addresses = g_string_new(NULL);
	for (size_t i = 0; i < ADDRESSES; i++) {
		uint64_t address = text.sh_addr + g_rand_int(random) % text.sh_size;
		if (frame_table_find(table, address, &(struct fde){ 0 }))
			g_string_append_printf(addresses, " 0x%" PRIx64, address);
	}
	return g_string_free(addresses, false);
}

/* `printed` is "PATH:LINE:COLUMN". */
static bool is_same_place(const struct source_frame *frame, char *printed)
{
	*strrchr(printed, ':') = '\0';
	char *colon = strrchr(printed, ':');
	*colon = '\0';
	if (frame->line != strtoul(colon + 1, NULL, 10))
		return false;
	g_autofree char *theirs = g_canonicalize_filename(printed, "/");
	return !frame->line || g_str_has_suffix(theirs, frame->source);
}

/* Compares one address's frames, innermost first, and returns the line after them. */
static char **check_address(struct image_names *names, char **line, bool has_aliases,
			    size_t *inlined_count)
{
	uint64_t address = strtoull(*line++, NULL, 16);
	struct naming naming;
	g_autoptr(GArray) frames = frames_at(names, address, &naming);
	assert_in_range(address, naming.start, naming.end - 1);
	for (size_t i = frames->len; i--; line += 2) {
		const struct source_frame *frame = &g_array_index(frames, struct source_frame, i);
		if (!**line)
			fail_msg("at %" PRIx64 " we have %zu frames more", address, i + 1);
		g_autofree char *name = demangle(line[0]);
		g_autofree char *place = g_strdup(line[1]);
		if ((g_strcmp0(frame->function, name) && !has_aliases) || !frame->function ||
		    !is_same_place(frame, place))
			fail_msg("at %" PRIx64 " we have %s in %s:%u, not %s in %s", address,
				 frame->function, frame->source, frame->line, name, line[1]);
		*inlined_count += i > 0;
	}
	if (**line)
		fail_msg("at %" PRIx64 " we lack %s", address, *line);
	return line + 1;
}

static void check_answers(const char *path, char **lines, bool has_aliases)
{
	AUTO(image_names) names = open_names(path);
	size_t inlined_count = 0;
	while (*lines)
		lines = check_address(names, lines, has_aliases, &inlined_count);
	assert_int_not_equal(inlined_count, 0);
}

static void check_file(const char *path, bool has_aliases)
{
	g_autofree char *addresses = choose_addresses(path);
	g_auto(GStrv) lines =
		tool_lines("llvm-symbolizer --no-demangle -a -e '%s' %s", path, addresses);
	check_answers(path, lines, has_aliases);
}

static void programs_of_each_toolchain(void **state)
{
	static const char *const builds[][2] = {
		{ "gcc -O2 -g", "lines.c" },
		{ "gcc -O3 -gdwarf-4 -gz -no-pie", "shapes.c" },
		{ "gcc -O2 -g -flto", "shapes.c" },
		{ "gcc -O2 -gdwarf-4 -gsplit-dwarf", "shapes.c" },
		{ "gcc -O2 -g -ffunction-sections -Wl,--gc-sections -fuse-ld=gold", "shapes.c" },
		{ "clang -O2 -gdwarf-5 -fuse-ld=lld", "shapes.c" },
		{ "clang -O2 -gline-tables-only", "shapes.c" },
		{ "g++ -O2 -g", "contention.cc" },
		{ "clang++ -O2 -g", "contention.cc" },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(builds); i++) {
		print_message("%s %s\n", builds[i][0], builds[i][1]);
		check_file(tool_build(builds[i][0], builds[i][1]), false);
	}
}

/* It has a separate, compressed debug file, and several names for most functions. */
static void the_c_library(void **state)
{
	check_file(SYSTEM_LIBRARIES "libc.so.6", true);
}

/* Distributions move what their debug files have in common to a file of its own. */
static void shared_debug_file_counts_only_if_it_is_the_right_one(void **state)
{
	const char *path = tool_build("gcc -O2 -g", "shapes.c");
	g_strfreev(tool_lines(
		"cp program whole && cp program twin && dwz -m shared -M \"$PWD/shared\" program twin"));
	g_autofree char *addresses = choose_addresses(path);
	g_auto(GStrv) lines = tool_lines("llvm-symbolizer --no-demangle -a -e whole %s", addresses);
	check_answers(path, lines, false);

	g_strfreev(tool_lines("sed -i s/cpu_milliseconds/another_function/ shared && "
			      "objcopy --remove-section=.note.gnu.build-id shared"));
	AUTO(image_names) names = open_names(path);
	for (char *at = addresses; *at;) {
		struct naming naming;
		g_autoptr(GArray) frames = frames_at(names, strtoull(at, &at, 16), &naming);
		for (size_t i = 0; i < frames->len; i++)
			assert_string_not_equal(
				g_array_index(frames, struct source_frame, i).function ?: "",
				"another_function");
	}
}

static void entries_that_are_both_child_and_sibling(void **state)
{
	const char *path =
		tool_build("gcc -nostdlib -static -Wl,-Ttext=0x10000", "tangled_dwarf.S");
	AUTO(image_names) names = open_names(path);
	struct naming naming;
	g_autoptr(GArray) frames = frames_at(names, 0x10000, &naming);
	assert_string_equal(g_array_index(frames, struct source_frame, frames->len - 1).function,
			    "innermost");
}

static void check_stubs(const char *path)
{
	AUTO(image_names) names = open_names(path);
	g_auto(GStrv) lines =
		tool_lines("objdump -d '%s' | grep -E '^[0-9a-f]+ <[a-z_]+@plt>:'", path);
	assert_non_null(lines[0]);
	for (char **line = lines; *line; line++) {
		struct naming naming;
		uint64_t address = strtoull(*line, NULL, 16);
		g_autoptr(GArray) frames = frames_at(names, address + 5, &naming);
		*strchr(*line, '>') = '\0';
		assert_string_equal(g_array_index(frames, struct source_frame, 0).function ?: "",
				    strchr(*line, '<') + 1);
		assert_int_equal(naming.start, address);
	}
}

static void stubs_of_each_linker(void **state)
{
	static const char *const commands[] = {
		"gcc",
		"gcc -Wl,-z,now -no-pie",
		"gcc -fcf-protection -Wl,-z,ibtplt",
		"gcc -fuse-ld=gold",
		"gcc -fuse-ld=lld",
	};
	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
		check_stubs(tool_build(commands[i], "places.c"));
}

/* No neighbour's name may stand in for one that was stripped. */
static void stripped_functions_have_bounds_but_no_name(void **state)
{
	const char *path = tool_build("gcc -O2 -Wl,--export-dynamic-symbol=nested", "lines.c");
	g_auto(GStrv) lines = tool_lines("nm -S program | grep ' T [a-z]' && strip program");
	AUTO(image_names) names = open_names(path);
	assert_in_range(g_strv_length(lines), 5, 10);
	for (char **line = lines; *line; line++) {
		char *rest;
		uint64_t start = strtoull(*line, &rest, 16);
		uint64_t end = start + strtoull(rest, NULL, 16);
		struct naming naming;
		g_autoptr(GArray) frames = frames_at(names, end - 1, &naming);
		assert_int_equal(naming.start, start);
		assert_int_equal(naming.end, end);
		assert_string_equal(g_array_index(frames, struct source_frame, 0).function ?: "",
				    g_str_has_suffix(*line, " nested") ? "nested" : "");
	}
}

static void demangling(void **state)
{
	static const char *const cases[][2] = {
		{ "memcpy@@GLIBC_2.14", "memcpy" },
		{ "parse.constprop.0.cold", "parse" },
		{ "runtime.main.func1", "runtime.main.func1" },
		{ "example.com/a@v1/b.F", "example.com/a@v1/b.F" },
		{ "_ZN4Tree6insertERKi.isra.0", "Tree::insert(int const&)" },
		{ "_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write" },
		{ "_RNvCs1234_5crate4work", "crate::work" },
		{ "_D6shapes6middleFiZd", "shapes.middle(int)" },
		{ "_D3std5stdio4File4openMFAyaQdZv",
		  "std.stdio.File.open(immutable(char)[], immutable(char)[])" },
		{ "_DYNAMIC", "_DYNAMIC" },
		{ "camlO__spin_leaf_81", "O.spin_leaf" },
		{ "camlStdlib__List.map_12_code", "Stdlib.List.map" },
		{ "camlStdlib$$40_197", "Stdlib.@" },
		{ "camlO__fun_90", "O.fun_90" },
		{ "camlO__entry", "O.entry" },
		{ "caml_call_gc", "caml_call_gc" },
		{ "camlParse__next", "camlParse__next" },
		{ "__physics_MOD_relax.constprop.0", "physics::relax" },
		{ "_QMphysicsPrelax", "physics::relax" },
		{ "__do_MOD_EXP", "__do_MOD_EXP" },
		{ "relax_", "relax_" },
		{ "ada_main__grid__relax", "ada_main.grid.relax" },
		{ "_ada_grid", "grid" },
		{ "foo__bar", "foo__bar" },
		{ "foo__bar__pack", "foo__bar__pack" },
		{ "_Znonsense", "_Znonsense" },
		{ "", "" },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *name = demangle(cases[i][0]);
		assert_string_equal(name, cases[i][1]);
	}
}

static void inner_functions_of_a_vdso_are_named_after_their_callers(void **state)
{
	const char *path =
		tool_build("gcc -shared -nostdlib -s -Wl,-Ttext=0x1000", "vdso_stand_in.S");
	AUTO(image_file) file = image_file_new(open(path, O_RDONLY), VDSO_PATH);
	struct symbol_table *table = symbol_table_new(file);
	static const char *const names[] = { "clock_gettime", "gettimeofday", "clock_gettime",
					     "clock_gettime/gettimeofday.inner",
					     "gettimeofday.inner" };
	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		struct symbol symbol;
		assert_true(symbol_table_find(table, 0x1000 + 16 * i, &symbol));
		assert_string_equal(symbol.name, names[i]);
	}
	symbol_table_free(table);
}

/* libiberty would write past its buffer for the first, and never end for the second. */
static void symbols_that_would_explode_stay_as_they_are(void **state)
{
	g_autoptr(GString) ada = g_string_new("ada__");
	g_autoptr(GString) d = g_string_new("_D1fFHii");
	for (size_t i = 0; i < 60; i++) {
		g_string_append(ada, "aSO__");
		/* A map from the type before to the same. */
		g_string_append(d, i ? "HQgQi" : "HQeQg");
	}
	const char *symbols[] = { g_string_append(ada, "a")->str, g_string_append(d, "Zv")->str };
	for (size_t i = 0; i < G_N_ELEMENTS(symbols); i++) {
		g_autofree char *name = demangle(symbols[i]);
		assert_string_equal(name, symbols[i]);
	}
}

static void ranges_agree_with_a_linear_search(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	for (size_t round = 0; round < 500; round++) {
		g_autoptr(GArray) ranges = ranges_new();
		struct range added[16];
		size_t count = round % G_N_ELEMENTS(added);
		for (size_t i = 0; i < count; i++) {
			uint64_t start = g_rand_int(random) % 60;
			added[i] = (struct range){ start, start + g_rand_int(random) % 20, i };
			ranges_add(ranges, start, added[i].end, i);
		}
		ranges_sort(ranges);
		for (uint64_t address = 0; address < 80; address++) {
			const struct range *best = NULL;
			for (const struct range *range = added; range < added + count; range++) {
				if (range->start <= address && address < range->end &&
				    (!best || range->start >= best->start))
					best = range;
			}
			const struct range *found = ranges_find(ranges, address);
			assert_int_equal(found ? found->value : count, best ? best->value : count);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(programs_of_each_toolchain),
		cmocka_unit_test(the_c_library),
		cmocka_unit_test(shared_debug_file_counts_only_if_it_is_the_right_one),
		cmocka_unit_test(entries_that_are_both_child_and_sibling),
		cmocka_unit_test(stubs_of_each_linker),
		cmocka_unit_test(stripped_functions_have_bounds_but_no_name),
		cmocka_unit_test(demangling),
		cmocka_unit_test(inner_functions_of_a_vdso_are_named_after_their_callers),
		cmocka_unit_test(symbols_that_would_explode_stay_as_they_are),
		cmocka_unit_test(ranges_agree_with_a_linear_search),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
