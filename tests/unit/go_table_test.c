/* A stripped Go program's table, whole and damaged. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "runtimes/go_table.h"
#include "symbols/source_frame.h"
#include "tools.h"

/* Returns how many of some addresses have a line. */
static size_t read_some(const char *bytes, size_t size, const GElf_Shdr *text, GRand *random)
{
	AUTO(image_file) file = image_file_from_bytes(bytes, size, "hot");
	struct function_table *table = go_table_new(file);
	g_autoptr(GArray) frames = g_array_new(false, false, sizeof(struct source_frame));
	size_t lines = 0;
	for (int i = 0; i < 500; i++) {
		uint64_t address = text->sh_addr + g_rand_int(random) % text->sh_size;
		struct table_function function;
		if (!function_table_find(table, address, &function))
			continue;
		table->rule(table, &function, address);
		table->add_frames(table, &function, address, frames);
		const struct source_frame *leaf =
			&g_array_index(frames, struct source_frame, frames->len - 1);
		lines += *leaf->function && leaf->line && *leaf->source;
	}
	if (table)
		table->free(table);
	return lines;
}

static void damage_costs_only_names(void **state)
{
	const char *path = tool_build(
		"go_build() { GOCACHE=$PWD/cache go build -ldflags='-s -w' -o \"$4\" \"$2\"; rm -r cache; }; go_build",
		"hot.go");
	g_autofree char *bytes = NULL;
	size_t size;
	assert_true(g_file_get_contents(path, &bytes, &size, NULL));
	AUTO(image_file) file = image_file_open(path);
	g_autoptr(Elf) elf = image_file_elf(file);
	GElf_Shdr text, table;
	assert_true(image_file_section(elf, ".text", &text) &&
		    image_file_section(elf, ".gopclntab", &table));
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	assert_in_range(read_some(bytes, size, &text, random), 450, 500);
	for (int round = 0; round < 200; round++) {
		g_autofree char *copy = g_memdup2(bytes, size);
		for (int i = round % 2 ? 2 : 5000; i; i--)
			copy[table.sh_offset +
			     g_rand_int(random) % (round % 2 ? 72 : table.sh_size)] =
				(char)g_rand_int(random);
		read_some(copy, size, &text, random);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(damage_costs_only_names) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
