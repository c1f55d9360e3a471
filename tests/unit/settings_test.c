/* A daemon's settings as text, and the times and sizes in them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "daemon/settings.h"
#include "text/quantity.h"
#include "text/wall_clock.h"

#define TRIALS 3000

static const char *const pieces[] = {
	"tag",	"event", "image", "rotate",	"max-size", "cpu", "=",
	" = ",	"#",	 "\"",	  "'",		"\\",	    "\n",  "\r",
	"\r\n", " ",	 "\t",	  "1",		"0",	    "-",   ".",
	":",	"@",	 "e",	  "9999999999", "s",	    "G",   "\xef\xbb\xbf",
	"\xff", "$(x)",	 "T",	  "2026-03-01"
};

static char *random_text(GRand *random, int most)
{
	GString *text = g_string_new(NULL);
	for (int count = g_rand_int_range(random, 0, most); count; count--)
		g_string_append(text, pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);
	return g_string_free(text, false);
}

static void any_config_is_read_or_refused_by_line(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	for (int trial = 0; trial < TRIALS; trial++) {
		g_autofree char *text = random_text(random, 12);
		SCOPED(settings) settings = { 0 };
		SCOPED(plan) plan = { 0 };
		g_autoptr(GError) error = NULL;
		if (settings_parse(&settings, text, strlen(text), "conf", &error))
			assert_true(plan_init(&plan, &settings, NULL));
		else
			assert_true(g_pattern_match_simple("conf:?*: ?*", error->message));
	}
}

static void quoted_settings_come_back_the_same(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(2);
	for (int trial = 0; trial < TRIALS; trial++) {
		g_autofree char *tag = random_text(random, 6);
		g_autofree char *image = random_text(random, 6);
		SCOPED(settings) given = { 0 };
		SCOPED(settings) taken = { 0 };
		assert_true(settings_put(&given, KEY_TAG, tag, NULL));
		assert_true(settings_put(&given, KEY_IMAGE, "first", NULL));
		assert_true(settings_put(&given, KEY_IMAGE, image, NULL));
		g_autofree char *quoted = settings_quote(&given);
		g_auto(GStrv) words = NULL;
		assert_true(g_shell_parse_argv(quoted, NULL, &words, NULL));
		assert_true(settings_put_words(&taken, words, NULL));
		for (size_t key = KEY_IMAGE; key <= KEY_TAG; key++)
			assert_true(g_strv_equal((const char **)given.values[key],
						 (const char **)taken.values[key]));
	}
}

static void quantities_have_their_units(void **state)
{
	int64_t value;
	assert_true(quantity_parse_duration("1.5m", &value));
	assert_int_equal(value, 90 * G_TIME_SPAN_SECOND);
	assert_true(quantity_parse_duration("7d", &value));
	assert_int_equal(value, 7 * G_TIME_SPAN_DAY);
	assert_true(quantity_parse_size("1.5G", &value));
	assert_int_equal(value, 3 << 29);
	const char *bad[] = { "", "-1", "1x", "nan", "inf", "1e99", "s" };
	for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
		assert_false(quantity_parse_duration(bad[i], &value) ||
			     quantity_parse_size(bad[i], &value));
}

static void no_text_gives_a_negative_quantity(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(3);
	for (int trial = 0; trial < 10 * TRIALS; trial++) {
		g_autofree char *text = random_text(random, 5);
		int64_t value = 0;
		assert_true(!quantity_parse_duration(text, &value) || value >= 0);
		assert_true(!quantity_parse_size(text, &value) || value >= 0);
		value = 1;
		assert_true(wall_clock_parse(text, &value) || value == 1);
	}
}

static void printed_moments_read_back(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(4);
	int64_t moment = 0;
	assert_true(wall_clock_parse("2001-09-09T01:46:40Z", &moment));
	assert_int_equal(moment, 1000000000 * G_TIME_SPAN_SECOND);
	assert_true(wall_clock_parse("2001-09-09 07:16:40", &moment));
	assert_int_equal(moment, 1000000000 * G_TIME_SPAN_SECOND);
	for (int trial = 0; trial < TRIALS; trial++) {
		int64_t time =
			(int64_t)g_rand_double_range(random, 1e11, 4e12) * G_TIME_SPAN_MILLISECOND;
		g_autofree char *text = wall_clock_format(time, true);
		assert_true(wall_clock_parse(text, &moment));
		/* GLib reads the seconds as a floating-point number. */
		assert_in_range(moment, time - 1, time + 1);
	}
}

int main(void)
{
	g_setenv("TZ", "IST-5:30", true);
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_config_is_read_or_refused_by_line),
		cmocka_unit_test(quoted_settings_come_back_the_same),
		cmocka_unit_test(quantities_have_their_units),
		cmocka_unit_test(no_text_gives_a_negative_quantity),
		cmocka_unit_test(printed_moments_read_back),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
