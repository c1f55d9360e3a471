/* ELF files with random damage, put through all that reads them. ROUNDS=N tries more. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#include "profile/machines.h"
#include "query/annotate/loops.h"
#include "runtimes/image_tables.h"
#include "runtimes/python/image.h"
#include "symbols/demangle.h"
#include "symbols/frame_guess.h"
#include "symbols/image_copy.h"
#include "symbols/image_names.h"
#include "symbols/ranges.h"
#include "tools.h"

#define DEFAULT_ROUNDS 1500
#define ADDRESSES 24
/* A round takes about a millisecond, so one that is still running by now is stuck. */
#define HANG_SECONDS 30

struct original {
	char *bytes;
	size_t size;
	GArray *parts; /* ranges of the file: its headers and each section */
	GElf_Shdr text;
};

static void load(struct original *original, const char *path)
{
	assert_true(g_file_get_contents(path, &original->bytes, &original->size, NULL));
	AUTO(image_file) file = image_file_open(path);
	g_autoptr(Elf) elf = image_file_elf(file);
	const Elf64_Ehdr *header = elf64_getehdr(elf);
	original->parts = ranges_new();
	ranges_add(original->parts, 0, header->e_phoff + header->e_phnum * sizeof(Elf64_Phdr), 0);
	for (size_t weight = 0; weight < 6; weight++)
		ranges_add(original->parts, header->e_shoff,
			   header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr), 0);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const Elf64_Shdr *part = elf64_getshdr(section);
		if (part->sh_type != SHT_NOBITS && part->sh_size)
			ranges_add(original->parts, part->sh_offset,
				   part->sh_offset + part->sh_size, 0);
	}
	assert_non_null(image_file_section(elf, ".text", &original->text));
}

static struct image_file *damage(const struct original *original, GRand *random)
{
	static const uint64_t extremes[] = {
		0, 1, INT32_MAX, UINT32_MAX, INT64_MAX, UINT64_MAX - 7
	};
	g_autofree uint8_t *bytes = g_memdup2(original->bytes, original->size);
	for (int parts = g_rand_int_range(random, 1, 4); parts; parts--) {
		const struct range *part =
			ranges_at(original->parts, g_rand_int(random) % original->parts->len);
		for (int count = g_rand_int_range(random, 1, 8); count; count--) {
			size_t at = part->start + g_rand_int(random) % (part->end - part->start);
			uint32_t bits = g_rand_int(random);
			if (bits % 4)
				bytes[at] =
					bits % 4 == 1 ? bytes[at] ^ 1U << (bits >> 29) : bits >> 8;
			else
				memcpy(bytes + at / 4 * 4,
				       &extremes[(bits >> 8) % G_N_ELEMENTS(extremes)],
				       MIN(bits & 4 ? 4 : 8, original->size - at));
		}
	}
	size_t size =
		g_rand_int(random) % 20 ? original->size : g_rand_int(random) % original->size;
	return image_file_from_bytes(bytes, size, "/nowhere/damaged");
}

static void unwind_at(const struct image_file *file, const struct frame_table *table,
		      uint64_t address)
{
	static const uint8_t stack[4096];
	struct memory_view memory = { 0, sizeof(stack), stack, NULL };
	struct registers registers = { .known = REGISTERS_ALL };
	struct fde fde;
	bool has_fde = frame_table_find(table, address, &fde);
	struct unwind_rule rule =
		has_fde ? unwind_rule_at(&fde, address) : frame_guess(file, address, address % 2);
	unwind_step(&rule, &registers, &memory);
	if (has_fde)
		unwind_step_full(&fde, address, &registers, &memory);
}

/* Returns how many addresses had a line. */
static size_t read_everything(struct image_file *file, const GElf_Shdr *text, GRand *random)
{
	static const struct debug_search search;
	AUTO(frame_table) table = image_tables_open(file);
	AUTO(image_names) names = image_names_new(file, table, &search, "");
	AUTO(python_image) python = python_image_new(file);
	AUTO(profile) profile = profile_new();
	g_autoptr(GArray) frames = g_array_new(false, false, sizeof(struct source_frame));
	size_t lines = 0;
	for (size_t i = 0; i < ADDRESSES; i++) {
		/* The stubs lie just before the code. */
		uint64_t address = text->sh_addr - 128 + g_rand_int(random) % (text->sh_size + 128);
		unwind_at(file, table, address);
		for (enum naming_stage stage = 0; stage < NAMING_STAGE_COUNT; stage++) {
			struct naming naming = image_names_find(names, stage, address, frames);
			assert_in_range(naming.frame_count, 1, PROFILE_MAX_INLINE_DEPTH);
			uint32_t frame = naming_add_to_profile(&naming, frames, 0, profile);
			lines += profile_frame(profile, frame)->line != 0;
		}
	}
	g_autoptr(GBytes) code = image_file_read_bytes(file, text->sh_addr, text->sh_size);
	g_autoptr(GArray) instructions = disassembly_decode(machine_of_host(), code, text->sh_addr);
	g_array_unref(loops_find(instructions));
	return lines;
}

static uint32_t round_count(void)
{
	return g_getenv("ROUNDS") ? strtoul(g_getenv("ROUNDS"), NULL, 10) : DEFAULT_ROUNDS;
}

static void survive_damage(const char *path)
{
	struct original original;
	load(&original, path);
	size_t lines = 0;
	for (uint32_t seed = 0; seed < round_count(); seed++) {
		alarm(HANG_SECONDS);
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		AUTO(image_file) file = damage(&original, random);
		lines += file ? read_everything(file, &original.text, random) : 0;
	}
	alarm(0);
	/* Damage that stopped everything at the header would prove nothing. */
	assert_in_range(lines, round_count(), SIZE_MAX);
	g_array_unref(original.parts);
	g_free(original.bytes);
}

static void from_gcc(void **state)
{
	survive_damage(tool_build("gcc -O2 -g", "shapes.c"));
}

static void compressed_and_without_eh_frame(void **state)
{
	survive_damage(tool_build(
		"gcc -O2 -gdwarf-4 -gz -fno-asynchronous-unwind-tables -Wl,--no-eh-frame-hdr",
		"lines.c"));
}

/* The first pages of a small library lie in its file as they do in memory. */
static void copied_from_an_archive_or_a_process(void **state)
{
	struct original original;
	load(&original, tool_build("gcc -O2 -g -shared -fPIC", "shapes.c"));
	size_t copies = 0;
	for (uint32_t seed = 0; seed < round_count(); seed++) {
		alarm(HANG_SECONDS);
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		AUTO(image_file) file = damage(&original, random);
		g_autofree char *memory = g_malloc0(original.size);
		if (!file || pread(file->fd, memory, original.size, 0) < 0)
			continue;
		struct image_source in_file = { .fd = file->fd };
		struct image_source in_memory = { .pid = getpid(),
						  .start = (uintptr_t)memory,
						  .size = original.size };
		AUTO(image_file)
		copy = seed % 2 ? image_copy_whole(in_file, 4096, "copy")
				: image_copy_loaded(in_memory, 0, "copy");
		if (copy)
			read_everything(copy, &original.text, random);
		copies += copy != NULL;
	}
	alarm(0);
	assert_in_range(copies, round_count() * 2 / 3, SIZE_MAX);
	g_array_unref(original.parts);
	g_free(original.bytes);
}

static void from_clang(void **state)
{
	survive_damage(tool_build("clang++ -O2 -g -fuse-ld=lld", "mangled.cc"));
}

static void of_python(void **state)
{
	static const unsigned minors[] = { 9, 13 };
	for (size_t i = 0; i < G_N_ELEMENTS(minors); i++) {
		g_autofree char *compiler =
			g_strdup_printf("gcc -O2 -g -shared -fPIC -nostdlib -DMINOR=%u", minors[i]);
		const char *path = tool_build(compiler, "../fuzz/interpreter.c");
		AUTO(image_file) file = image_file_open(path);
		AUTO(python_image) python = python_image_new(file);
		assert_true(python && !python->obstacle && python->runtime.allocators[0]);
		assert_int_equal(python->runtime.layout.minor, minors[i]);
		survive_damage(path);
	}
}

static void damaged_symbols(void **state)
{
	g_auto(GStrv) symbols = tool_lines(
		"nm -Dj " SYSTEM_LIBRARIES "libstdc++.so.6 | grep ^_Z; "
		"echo _RINvNtCs1234_4core3ptr13drop_in_placeINtNtB4_6option6OptionRShEEB4_");
	size_t count = g_strv_length(symbols);
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	for (uint32_t round = 0; round < 30 * round_count(); round++) {
		alarm(HANG_SECONDS);
		g_autofree char *symbol =
			g_strdup(symbols[round % 4 ? g_rand_int(random) % count : count - 1]);
		size_t size = strlen(symbol);
		for (int changes = g_rand_int_range(random, 1, 4); changes; changes--)
			symbol[2 + g_rand_int(random) % (size - 2)] =
				symbol[g_rand_int(random) % size];
		g_autofree char *name = demangle(symbol);
		assert_in_range(strlen(name), 0, 65536);
	}
	alarm(0);
}

static void damaged_symbols_of_other_languages(void **state)
{
	static const char *const symbols[] = { "_D3std5stdio4File4openMFAyaQdZv",
					       "camlStdlib__List.$40_12_code",
					       "__physics_MOD___copy_physics_Cell",
					       "ada__cellsSO__Oadd__2DF___elabb" };
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	for (uint32_t round = 0; round < 30 * round_count(); round++) {
		g_autofree char *symbol = g_strdup(symbols[round % G_N_ELEMENTS(symbols)]);
		size_t size = strlen(symbol);
		for (int changes = g_rand_int_range(random, 1, 6); changes; changes--)
			symbol[2 + g_rand_int(random) % (size - 2)] =
				symbol[g_rand_int(random) % (size + 1)];
		g_autofree char *name = demangle(symbol);
		assert_in_range(strlen(name), 1, 65536);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(from_gcc),
		cmocka_unit_test(compressed_and_without_eh_frame),
		cmocka_unit_test(from_clang),
		cmocka_unit_test(copied_from_an_archive_or_a_process),
		cmocka_unit_test(damaged_symbols_of_other_languages),
		cmocka_unit_test(of_python),
		cmocka_unit_test(damaged_symbols),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
