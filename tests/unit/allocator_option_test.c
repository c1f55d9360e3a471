/* The syntax of --allocator, on values that are written from what they should mean. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "link/patch/allocators.h"

#define PICK(random, choices) (choices)[g_rand_int_range(random, 0, G_N_ELEMENTS(choices))]

enum role {
	MALLOC,
	FREE,
	REALLOC,
	CALLOC,
	ROLE_COUNT
};

static const char *const role_names[] = { "malloc", "free", "realloc", "calloc" };

static void write_name(GRand *random, struct named_function *function)
{
	static const char *const names[] = { "get",	      "pool::get",    "a::b2::c", "free",
					     "_ZN4pool3getE", "operator new", "x0x10" };
	static const char *const images[] = { NULL, "libpool.so.1", "libstdc++.so.6" };
	if (g_rand_boolean(random)) {
		function->name = g_strdup(PICK(random, names));
		return;
	}
	function->image = g_strdup(PICK(random, images));
	function->address = (uint64_t)g_rand_int_range(random, 1, INT32_MAX)
			    << g_rand_int_range(random, 0, 32);
	function->name = g_strdup_printf("%s%s0x%lx", function->image ?: "",
					 function->image ? "+" : "", function->address);
}

static struct named_function write_function(GRand *random, size_t index, GString *text)
{
	struct named_function function = { 0 };
	enum role role = index;
	if (index >= ROLE_COUNT || g_rand_boolean(random)) {
		role = g_rand_int_range(random, 0, ROLE_COUNT);
		g_string_append_printf(text, "%s=", role_names[role]);
	}
	write_name(random, &function);
	g_string_append(text, function.name);
	int first = 1, second = 2;
	if (g_rand_boolean(random)) {
		first = g_rand_int_range(random, 1, 7);
		second = (first + g_rand_int_range(random, 0, 5)) % 6 + 1;
		g_string_append_printf(text, ":%d", first);
		if (role == REALLOC || role == CALLOC)
			g_string_append_printf(text, ":%d", second);
	}
	const struct allocator_shape shapes[] = { [MALLOC] = { .size = first },
						  [FREE] = { .block = first },
						  [REALLOC] = { .block = first, .size = second },
						  [CALLOC] = { .count = first, .size = second } };
	function.shape = shapes[role];
	function.shape.flags = SHAPE_IS_PRIVATE | SHAPE_FILLS_BLOCK;
	return function;
}

static void random_values_mean_what_was_written(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	for (int round = 0; round < 1000; round++) {
		g_autoptr(GArray) expected = allocators_new_list();
		g_autoptr(GArray) named = allocators_new_list();
		/* The option may be given twice, and roles then count from the start again. */
		for (int value = 0; value < 2; value++) {
			g_autoptr(GString) text = g_string_new(NULL);
			for (int i = 0, count = g_rand_int_range(random, 1, 7); i < count; i++) {
				g_string_append(text, i ? "," : "");
				struct named_function function = write_function(random, i, text);
				g_array_append_val(expected, function);
			}
			if (!allocators_parse(text->str, named, NULL))
				fail_msg("%s was refused", text->str);
		}
		assert_int_equal(named->len, expected->len);
		for (size_t i = 0; i < named->len; i++) {
			const struct named_function *ours =
				&g_array_index(named, struct named_function, i);
			const struct named_function *right =
				&g_array_index(expected, struct named_function, i);
			assert_string_equal(ours->name, right->name);
			assert_string_equal(ours->image ?: "none", right->image ?: "none");
			assert_int_equal(ours->address, right->address);
			assert_memory_equal(&ours->shape, &right->shape, sizeof(ours->shape));
		}
	}
}

static void mistakes_are_named(void **state)
{
	static const char *const mistakes[][2] = {
		{ "", "it is empty" },
		{ "alloc=get", "the roles are" },
		{ "=get", "the roles are" },
		{ "a,b,c,d,e", "the roles are" },
		{ "get,", "name is missing" },
		{ "free=:2", "name is missing" },
		{ "free= :2", "name is missing" },
		{ "+0x10", "name is missing" },
		{ "get:0", "positions" },
		{ "get:7", "positions" },
		{ "get:1x", "positions" },
		{ "get:1:2", "positions" },
		{ "realloc=grow:2", "positions" },
		{ "calloc=get:2:2", "positions" },
		{ "calloc=get:1:2:3", "positions" },
		{ "0x", "hexadecimal" },
		{ "0x0", "hexadecimal" },
		{ "libpool.so+0xg", "hexadecimal" },
		{ "0x10000000000000000", "hexadecimal" },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(mistakes); i++) {
		g_autoptr(GArray) named = allocators_new_list();
		g_autoptr(GError) error = NULL;
		if (allocators_parse(mistakes[i][0], named, &error))
			fail_msg("%s was accepted", mistakes[i][0]);
		else if (!strstr(error->message, mistakes[i][1]))
			fail_msg("%s", error->message);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_values_mean_what_was_written),
		cmocka_unit_test(mistakes_are_named),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
