/* Patches of functions: the moved instructions do the same, or the function is refused. */
#include <dlfcn.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

#include <Zydis/Zydis.h>
#include <cmocka.h>

#include "link/patch/allocators.h"
#include "symbols/symbol_table.h"
#include "tools.h"

#define PAGE 4096
#define LIBRARY_FLAGS "gcc -shared -nostdlib"

struct function {
	char *name;
	uint64_t address;
	uint64_t size;
};

static void take_function(void *functions, const char *name, const GElf_Sym *entry, bool is_dynamic)
{
	if (!is_dynamic || entry->st_shndx == SHN_UNDEF || GELF_ST_TYPE(entry->st_info) != STT_FUNC)
		return;
	struct function function = { g_strdup(name), entry->st_value, entry->st_size };
	g_array_append_val(functions, function);
}

static void clear_function(void *function)
{
	g_free(((struct function *)function)->name);
}

static GArray *functions_of(const struct image_file *file)
{
	assert_non_null(file);
	GArray *functions = g_array_new(false, false, sizeof(struct function));
	g_array_set_clear_func(functions, clear_function);
	symbol_table_visit(file, take_function, functions);
	return functions;
}

static const struct function *function_named(const GArray *functions, const char *name)
{
	for (size_t i = 0; i < functions->len; i++) {
		if (g_str_equal(g_array_index(functions, struct function, i).name, name))
			return &g_array_index(functions, struct function, i);
	}
	g_error("there is no function %s", name);
}

/* Its text has absolute addresses, so it is the same wherever the instruction lies. */
static ZydisDisassembledInstruction disassemble(const uint8_t *bytes, size_t size, uint64_t address)
{
	ZydisDisassembledInstruction result;
	assert_true(ZYAN_SUCCESS(
		ZydisDisassembleIntel(ZYDIS_MACHINE_MODE_LONG_64, address, bytes, size, &result)));
	return result;
}

static ZydisDisassembledInstruction copy_at(const struct machine_code *code, uint64_t address)
{
	assert_in_range(address, code->address, code_here(code) - 1);
	return disassemble(code->bytes + (address - code->address), code_here(code) - address,
			   address);
}

static uint64_t target_of_jump(ZydisDisassembledInstruction jump)
{
	ZyanU64 target;
	assert_int_equal(jump.info.mnemonic, ZYDIS_MNEMONIC_JMP);
	assert_true(ZYAN_SUCCESS(ZydisCalcAbsoluteAddress(&jump.info, jump.operands,
							  jump.runtime_address, &target)));
	return target;
}

/* Returns how many of the instructions depend on their place. */
static size_t expect_same_copy(const struct image_file *file, uint64_t address,
			       const struct patch_point *point, uint64_t bias, uint64_t area)
{
	static const uint64_t handlers[HANDLER_COUNT];
	struct patch_code result;
	assert_true(patch_point_emit(
		point, &(struct patch_addresses){ .bias = bias, .handlers = handlers }, area,
		&result));
	struct patch patch;
	memcpy(&patch, result.code.bytes, sizeof(patch));
	uint8_t bytes[32];
	size_t size = image_file_read(file, address, bytes, sizeof(bytes));
	assert_int_equal(patch.site, address + bias);
	assert_memory_equal(patch.overwritten, bytes, PATCH_JUMP_SIZE);
	assert_in_range(target_of_jump(disassemble(patch.jump, PATCH_JUMP_SIZE, patch.site)),
			area + sizeof(patch), patch.original - 1);

	size_t at = 0, relative_count = 0;
	uint64_t place = patch.original;
	bool goes_on = true;
	for (size_t i = 0; at < PATCH_JUMP_SIZE && goes_on; i++) {
		ZydisDisassembledInstruction old =
			disassemble(bytes + at, size - at, patch.site + at);
		ZydisDisassembledInstruction copy = copy_at(&result.code, place);
		assert_int_equal(result.moved_to[i], place);
		assert_string_equal(copy.text, old.text);
		ZydisMnemonic name = old.info.mnemonic;
		goes_on = name != ZYDIS_MNEMONIC_RET && name != ZYDIS_MNEMONIC_JMP &&
			  name != ZYDIS_MNEMONIC_UD2 && name != ZYDIS_MNEMONIC_HLT;
		relative_count += !!(old.info.attributes & ZYDIS_ATTRIB_IS_RELATIVE);
		at += old.info.length;
		place += copy.info.length;
	}
	assert_int_equal(target_of_jump(copy_at(&result.code, place)), patch.site + at);
	return relative_count;
}

static void copies_in_a_library_are_the_same(void **path)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	AUTO(image_file) file = image_file_open(*path);
	g_autoptr(GArray) functions = functions_of(file);
	size_t accepted = 0, relative_count = 0;
	for (size_t i = 0; i < functions->len; i++) {
		const struct function *function = &g_array_index(functions, struct function, i);
		struct patch_point point = { .name = function->name, .shape.size = 1 };
		if (patch_point_at_function(file, function->address, function->size, &point))
			continue;
		uint64_t bias = (uint64_t)g_rand_int_range(random, 1 << 20, INT32_MAX) * PAGE;
		int64_t distance = g_rand_int_range(random, -(1 << 24), 1 << 24) * INT64_C(64);
		relative_count +=
			expect_same_copy(file, function->address, &point, bias, bias + distance);
		accepted++;
	}
	assert_in_range(accepted, functions->len * 3 / 4, functions->len);
	assert_in_range(relative_count, 10, SIZE_MAX);
}

/* A linker resolves a missing weak function to that address. */
static void a_call_of_address_zero_is_moved(void **state)
{
	AUTO(image_file)
	file = image_file_open(tool_build("gcc -static -nostdlib -DCALLS_ZERO -Wl,-e,calls_zero",
					  "function_entries.S"));
	struct patch_point point = { .name = "calls_zero" };
	assert_null(patch_point_at_function(file, file->entry, PATCH_JUMP_SIZE, &point));
	assert_int_equal(expect_same_copy(file, file->entry, &point, 0, 1 << 20), 1);
}

static void write_code(uint8_t *place, const void *bytes, size_t size)
{
	uint8_t *page = place - (uintptr_t)place % PAGE;
	size_t length = place + size - page;
	assert_int_equal(mprotect(page, length, PROT_READ | PROT_WRITE), 0);
	memcpy(place, bytes, size);
	assert_int_equal(mprotect(page, length, PROT_READ | PROT_EXEC), 0);
}

static void expect_same_results(void *library, const struct image_file *file,
				const struct function *function)
{
	int (*run)(int) = dlsym(library, function->name);
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	int arguments[50], results[G_N_ELEMENTS(arguments)];
	for (size_t i = 0; i < G_N_ELEMENTS(arguments); i++) {
		arguments[i] = g_rand_int_range(random, -9, 10);
		results[i] = run(arguments[i]);
	}

	struct patch_point point = { .name = function->name, .shape.size = 1 };
	assert_null(patch_point_at_function(file, function->address, function->size, &point));
	uint64_t handlers[HANDLER_COUNT] = { [HANDLER_MALLOC] =
						     (uintptr_t)dlsym(library, "handler") };
	struct patch_addresses addresses = { .bias = (uintptr_t)run - function->address,
					     .handlers = handlers };
	uint8_t *area = dlsym(library, "area");
	struct patch_code result;
	assert_true(patch_point_emit(&point, &addresses, (uintptr_t)area, &result));
	write_code(area, result.code.bytes, result.code.size);
	write_code((uint8_t *)run, ((const struct patch *)area)->jump, PATCH_JUMP_SIZE);

	uint64_t *handled = dlsym(library, "handled");
	*handled = 0;
	for (size_t i = 0; i < G_N_ELEMENTS(arguments); i++)
		assert_int_equal(run(arguments[i]), results[i]);
	assert_int_equal(*handled, G_N_ELEMENTS(arguments));
}

static void patched_functions_give_the_same_results(void **state)
{
	const char *path = tool_build(LIBRARY_FLAGS, "function_entries.S");
	AUTO(image_file) file = image_file_open(path);
	g_autoptr(GArray) functions = functions_of(file);
	void *library = dlopen(path, RTLD_NOW);
	assert_non_null(library);
	size_t count = 0;
	for (size_t i = 0; i < functions->len; i++) {
		const struct function *function = &g_array_index(functions, struct function, i);
		if (!g_str_has_prefix(function->name, "moves_"))
			continue;
		expect_same_results(library, file, function);
		count++;
	}
	assert_int_equal(count, 8);
	dlclose(library);
}

static void unsafe_functions_are_refused(void **state)
{
	static const char *const reasons[][2] = {
		{ "jumps_back", "it jumps back into its first bytes" },
		{ "too_short", "it is too short" },
		{ "has_loop", "its first instructions cannot be moved" },
		{ "has_jrcxz", "its first instructions cannot be moved" },
		{ "returns_into_jump", "its first instructions cannot be moved" },
		{ "has_system_call", "its first instructions cannot be moved" },
	};
	AUTO(image_file) file = image_file_open(tool_build(LIBRARY_FLAGS, "function_entries.S"));
	g_autoptr(GArray) functions = functions_of(file);
	struct patch_point point = { 0 };
	for (size_t i = 0; i < G_N_ELEMENTS(reasons); i++) {
		const struct function *function = function_named(functions, reasons[i][0]);
		assert_string_equal(
			patch_point_at_function(file, function->address, function->size, &point)
				?: "accepted",
			reasons[i][1]);
	}
	assert_string_equal(patch_point_at_function(file, 1, 0, &point) ?: "accepted",
			    "there is no code at its address");
}

static void an_area_out_of_reach_is_refused(void **state)
{
	AUTO(image_file) file = image_file_open(tool_build(LIBRARY_FLAGS, "function_entries.S"));
	g_autoptr(GArray) functions = functions_of(file);
	const struct function *function = function_named(functions, "moves_load");
	struct patch_point point = { .name = function->name };
	assert_null(patch_point_at_function(file, function->address, function->size, &point));
	struct patch_addresses addresses = { .handlers = (uint64_t[HANDLER_COUNT]){ 0 } };
	struct patch_code result;
	assert_true(patch_point_emit(&point, &addresses, UINT64_C(1) << 30, &result));
	assert_false(patch_point_emit(&point, &addresses, UINT64_C(1) << 32, &result));
}

static void only_a_thunk_that_is_followed_changes_the_shape(void **state)
{
	AUTO(image_file) file = image_file_open(tool_build(LIBRARY_FLAGS, "function_entries.S"));
	g_autoptr(GArray) functions = functions_of(file);
	struct allocator_shape shape = { .size = 1 };
	assert_false(patch_point_follow_thunk(
		file, function_named(functions, "swaps_and_jumps_anywhere")->address, &shape));
	assert_int_equal(shape.size, 1);
	assert_true(patch_point_follow_thunk(
		file, function_named(functions, "swaps_and_jumps")->address, &shape));
	assert_int_equal(shape.size, 2);
}

static void expect_obstacle(const char *flags, const char *obstacle)
{
	AUTO(image_file) file = image_file_open(tool_build(flags, "endless_allocators.S"));
	g_autoptr(GArray) named = allocators_new_list();
	struct image_allocators found;
	image_allocators_init(&found, file, file, true, named);
	assert_non_null(strstr(found.obstacles->str, obstacle));
	image_allocators_deinit(&found);
}

static void endless_allocators_are_an_obstacle(void **state)
{
	expect_obstacle(LIBRARY_FLAGS " -DTHUNKS", "malloc (there are too many");
	expect_obstacle(LIBRARY_FLAGS, "_sdallocx (there are too many");
}

#define LIBRARY_TEST(path)                                                     \
	{                                                                      \
		.name = (path), .test_func = copies_in_a_library_are_the_same, \
		.initial_state = (path)                                        \
	}

int main(void)
{
	const struct CMUnitTest tests[] = {
		LIBRARY_TEST(SYSTEM_LIBRARIES "libc.so.6"),
		LIBRARY_TEST(SYSTEM_LIBRARIES "libm.so.6"),
		LIBRARY_TEST(SYSTEM_LIBRARIES "libstdc++.so.6"),
		LIBRARY_TEST(SYSTEM_LIBRARIES "libglib-2.0.so.0"),
		LIBRARY_TEST(MUSL_LIBRARY),
		cmocka_unit_test(a_call_of_address_zero_is_moved),
		cmocka_unit_test(patched_functions_give_the_same_results),
		cmocka_unit_test(unsafe_functions_are_refused),
		cmocka_unit_test(an_area_out_of_reach_is_refused),
		cmocka_unit_test(only_a_thunk_that_is_followed_changes_the_shape),
		cmocka_unit_test(endless_allocators_are_an_obstacle),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
