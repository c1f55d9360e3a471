/* The search for system calls in C libraries, against objdump. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>

#include <cmocka.h>

#include "link/patch/patch_point.h"
#include "tools.h"

#define ANY_NUMBER (-1)

struct library {
	const char *path;
	int numbers[12]; /* that must be found; they end with 0 */
};

/* The number that an instruction such as "mov $0x9,%eax" chooses, or ANY_NUMBER. */
static int number_set_by(const char *text)
{
	const char *constant = g_str_has_prefix(text, "mov ") ? strstr(text, "$0x") : NULL;
	return constant && (g_str_has_suffix(text, ",%eax") || g_str_has_suffix(text, ",%rax"))
		       ? (int)g_ascii_strtoll(constant + 1, NULL, 16)
		       : ANY_NUMBER;
}

static const struct patch_point *point_for(const GArray *points, uint64_t system_call)
{
	for (size_t i = 0; i < points->len; i++) {
		if (g_array_index(points, struct patch_point, i).resume == system_call)
			return &g_array_index(points, struct patch_point, i);
	}
	return NULL;
}

/* From the address of each instruction to its text in `lines`. Checks the plainest calls. */
static GHashTable *read_listing(GStrv lines, const GArray *points)
{
	GHashTable *texts = g_hash_table_new(NULL, NULL);
	int number = ANY_NUMBER;
	for (char **line = lines; *line; line++) {
		char *end;
		uint64_t address = g_ascii_strtoull(*line, &end, 16);
		if (!g_str_has_prefix(end, ":\t"))
			continue;
		char *text = g_strstrip(end + 1);
		g_hash_table_insert(texts, GSIZE_TO_POINTER(address), text);
		if (g_str_equal(text, "syscall") && number != ANY_NUMBER) {
			const struct patch_point *point = point_for(points, address);
			if (!point || point->number != number)
				fail_msg("call %d at %#lx was not found", number, address);
		}
		number = number_set_by(text);
	}
	return texts;
}

static void expect_real(const struct patch_point *point, GHashTable *texts)
{
	assert_string_equal(g_hash_table_lookup(texts, GSIZE_TO_POINTER(point->resume)) ?: "none",
			    "syscall");
	for (size_t i = 0; i < point->moved_count; i++) {
		const struct moved_instruction *moved = &point->moved[i];
		assert_true(g_hash_table_contains(texts, GSIZE_TO_POINTER(moved->address)));
		assert_true(g_hash_table_contains(
			texts, GSIZE_TO_POINTER(moved->address + moved->length)));
	}
	uint64_t site = patch_point_site(point);
	assert_true(g_hash_table_contains(texts, GSIZE_TO_POINTER(site)));
	for (size_t i = 1; i < PATCH_JUMP_SIZE; i++)
		assert_false(g_hash_table_contains(texts, GSIZE_TO_POINTER(site + i)));

	struct patch_addresses addresses = { .handlers = (uint64_t[HANDLER_COUNT]){ 0 } };
	struct patch_code code;
	assert_true(patch_point_emit(point, &addresses, 1 << 28, &code));
}

static bool has_call(const GArray *points, int number, uint64_t start, uint64_t size)
{
	for (size_t i = 0; i < points->len; i++) {
		const struct patch_point *point = &g_array_index(points, struct patch_point, i);
		if (point->number == number && point->resume - start < size)
			return true;
	}
	return false;
}

static void expect_general_function(const char *path, const GArray *points)
{
	g_auto(GStrv) lines = tool_lines("nm -DS '%s' | grep -E ' syscall(@|$)'", path);
	char *size;
	uint64_t start = g_ascii_strtoull(lines[0], &size, 16);
	assert_true(has_call(points, ANY_NUMBER, start, g_ascii_strtoull(size, NULL, 16)));
}

static void sites_agree_with_objdump(void **state)
{
	const struct library *library = *state;
	AUTO(image_file) file = image_file_open(library->path);
	assert_non_null(file);
	g_autoptr(GArray) points = g_array_new(false, false, sizeof(struct patch_point));
	patch_points_at_system_calls(file, points);
	g_auto(GStrv) lines = tool_lines("objdump -dz --no-show-raw-insn '%s'", library->path);
	g_autoptr(GHashTable) texts = read_listing(lines, points);
	for (size_t i = 0; i < points->len; i++)
		expect_real(&g_array_index(points, struct patch_point, i), texts);
	for (const int *number = library->numbers; *number; number++) {
		if (*number == ANY_NUMBER)
			expect_general_function(library->path, points);
		else if (!has_call(points, *number, 0, UINT64_MAX))
			fail_msg("call %d was not found", *number);
	}
}

#define EVERYWHERE SYS_mmap, SYS_munmap, SYS_brk, SYS_exit_group
#define IN_C_LIBRARIES SYS_mremap, SYS_clone, SYS_execve, SYS_prctl, SYS_rt_sigaction, ANY_NUMBER

int main(void)
{
	static struct library glibc = { SYSTEM_LIBRARIES "libc.so.6",
					{ EVERYWHERE, IN_C_LIBRARIES, SYS_clone3 } };
	static struct library loader = { SYSTEM_LIBRARIES "ld-linux-x86-64.so.2", { EVERYWHERE } };
	static struct library musl = { MUSL_LIBRARY, { EVERYWHERE, IN_C_LIBRARIES } };
	const struct CMUnitTest tests[] = {
		{ "glibc", sites_agree_with_objdump, .initial_state = &glibc },
		{ "loader", sites_agree_with_objdump, .initial_state = &loader },
		{ "musl", sites_agree_with_objdump, .initial_state = &musl },
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
