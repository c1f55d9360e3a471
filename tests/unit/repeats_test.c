/* Confidence intervals from repeated runs, against tables and against simulated noise. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "query/diff/repeats.h"
#include "query/diff/student.h"
#include "query/diff/verdict.h"

#define PAIRS 8
#define MANY_PAIRS 64
#define TRIALS 40000

static void widths_are_those_of_the_tables(void **state)
{
	assert_float_equal(student_width(0.95, 1), 12.706, 0.001);
	assert_float_equal(student_width(0.95, 2), 4.303, 0.001);
	assert_float_equal(student_width(0.99, 5), 4.032, 0.001);
	assert_float_equal(student_width(0.999, 7), 5.408, 0.001);
	assert_float_equal(student_width(0.999, 30), 3.646, 0.001);
	assert_float_equal(student_width(0.95, 100000), 1.960, 0.001);
}

static void drift_that_a_pair_shares_cancels(void **state)
{
	const int64_t old[] = { 100, 200, 400, 300 };
	const int64_t new[] = { 110, 210, 410, 310 };
	struct change change =
		repeats_estimate(&(struct repeats){ .count = 4, .old = old, .new = new });
	assert_int_equal(change.old, 250);
	assert_int_equal(change.new, 260);
	assert_float_equal(change.noise, 0, 1e-9);
}

static int64_t normal_time(GRand *random, double mean)
{
	double radius = sqrt(-2 * log(1 - g_rand_double(random)));
	return llround(mean + 1e5 * radius * cos(2 * M_PI * g_rand_double(random)));
}

static void interval_misses_as_often_as_it_says(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	int misses = 0;
	for (int trial = 0; trial < TRIALS; trial++) {
		int64_t old[PAIRS], new[PAIRS];
		for (size_t i = 0; i < PAIRS; i++) {
			old[i] = normal_time(random, 1e6);
			new[i] = normal_time(random, 1.2e6);
		}
		struct change change = repeats_estimate(
			&(struct repeats){ .count = PAIRS, .old = old, .new = new });
		misses += fabs((double)change_amount(&change) - 2e5) > change.noise;
	}
	int expected = (int)lround(TRIALS * (1 - REPEATS_CONFIDENCE));
	assert_in_range(misses, expected / 2, expected * 3 / 2);
}

/* Each new run takes a step with this chance, and the old ones never do. */
static int count_misses(GRand *random, double chance, bool is_count)
{
	int misses = 0;
	for (int trial = 0; trial < TRIALS / 10; trial++) {
		int64_t old[MANY_PAIRS] = { 0 }, new[MANY_PAIRS];
		for (size_t i = 0; i < MANY_PAIRS; i++)
			new[i] = g_rand_double(random) < chance ? 1000000 : 0;
		struct change change = repeats_estimate(&(struct repeats){
			.count = MANY_PAIRS, .old = old, .new = new, .is_count = is_count });
		misses +=
			change.noise > 0 && fabs((double)change.new - chance * 1e6) > change.noise;
	}
	return misses;
}

static void rare_steps_widen_the_interval_of_a_count(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	assert_true(count_misses(random, 0.08, false) > 40);
	assert_true(count_misses(random, 0.08, true) <= 4);
}

static bool agree(int64_t second_old, int64_t new, double threshold)
{
	return repeats_agree(&(struct repeats){ .count = 2,
						.old = (int64_t[]){ 1000000, second_old },
						.new = (int64_t[]){ new, new } },
			     threshold);
}

static void runs_agree_if_their_differences_cannot_matter(void **state)
{
	assert_true(agree(1000000, 1000000, 0));
	assert_true(agree(1000050, 1000000, 0.02));
	assert_false(agree(1000200, 1000000, 0.02));
	assert_false(agree(1000050, 1000000, 0));
	assert_false(agree(1000050, 1020100, 0.02));
}

static void verdicts_need_the_whole_interval(void **state)
{
	static const struct {
		int64_t new;
		double noise;
		enum verdict against_two_percent;
		enum verdict direction;
	} cases[] = {
		{ 1000, 0, VERDICT_PASS, VERDICT_SAME },
		{ 1001, 0, VERDICT_PASS, VERDICT_SAME },
		{ 1020, 0, VERDICT_PASS, VERDICT_WORSE },
		{ 1021, 0, VERDICT_FAIL, VERDICT_WORSE },
		{ 1000, 15, VERDICT_PASS, VERDICT_SAME },
		{ 1000, 25, VERDICT_NOISY, VERDICT_SAME },
		{ 1000, 35, VERDICT_NOISY, VERDICT_UNCLEAR },
		{ 1050, 35, VERDICT_NOISY, VERDICT_WORSE },
		{ 1050, 45, VERDICT_NOISY, VERDICT_UNCLEAR },
		{ 1050, 25, VERDICT_FAIL, VERDICT_WORSE },
		{ 900, 80, VERDICT_PASS, VERDICT_BETTER },
		{ 900, 110, VERDICT_PASS, VERDICT_UNCLEAR },
	};
	struct diff diff = { .repeats.count = PAIRS };
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		diff.whole = (struct change){ 1000, cases[i].new, cases[i].noise };
		assert_int_equal(verdict_against(&diff, 0.02), cases[i].against_two_percent);
		assert_int_equal(verdict_direction(&diff), cases[i].direction);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(widths_are_those_of_the_tables),
		cmocka_unit_test(drift_that_a_pair_shares_cancels),
		cmocka_unit_test(interval_misses_as_often_as_it_says),
		cmocka_unit_test(rare_steps_widen_the_interval_of_a_count),
		cmocka_unit_test(runs_agree_if_their_differences_cannot_matter),
		cmocka_unit_test(verdicts_need_the_whole_interval),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
