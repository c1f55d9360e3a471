/* Titles of random words: shortening keeps to its width, and to what tells titles apart. */
#include "query/titles.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

#define TITLE_COUNT 8

static char *random_title(GRand *chance, size_t number)
{
	static const char *const words[] = { "-I",
					     "/usr/include/x",
					     "'",
					     "\"",
					     "\\",
					     "\n",
					     "-o",
					     "/tmp/ccAb12Cd.s",
					     "日本語日本語日本語日本語日本語",
					     "''",
					     "..." };
	GString *title = g_string_new("/usr/bin/cc");
	int count = g_rand_int_range(chance, 0, 200),
	    place = g_rand_int_range(chance, 0, count + 1);
	for (int i = 0; i <= count; i++) {
		if (i == place)
			g_string_append_printf(title, " -c src/file%zu.c", number);
		g_string_append_printf(title, " %s",
				       words[g_rand_int_range(chance, 0, G_N_ELEMENTS(words))]);
	}
	return g_string_free(title, false);
}

static void test_titles_fit_and_keep_their_sources(void **state)
{
	for (uint32_t seed = 0; seed < 200; seed++) {
		g_autoptr(GRand) chance = g_rand_new_with_seed(seed);
		g_auto(GStrv) titles = g_new0(char *, TITLE_COUNT + 1);
		for (size_t i = 0; i < TITLE_COUNT; i++)
			titles[i] = random_title(chance, i);
		size_t width = g_rand_int_range(chance, 0, 150);
		g_auto(GStrv) shortened =
			titles_shorten((const char *const *)titles, TITLE_COUNT, width);
		for (size_t i = 0; i < TITLE_COUNT; i++) {
			g_autofree char *source = g_strdup_printf("file%zu.c", i);
			assert_true(g_utf8_validate(shortened[i], -1, NULL));
			assert_in_range(g_utf8_strlen(shortened[i], -1), 1, MAX(width, 16));
			assert_true(width < 24 || strstr(shortened[i], source));
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(
		test_titles_fit_and_keep_their_sources) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
