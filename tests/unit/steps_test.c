#include "recording/steps.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#define HOUR (3600 * NS_PER_SECOND)

/* Takes equal steps until the run has that age, and returns the longest. */
static int64_t run_until(struct steps *steps, int64_t age, int64_t cpu_time, int64_t bytes)
{
	int64_t longest = 0;
	while (steps->last < age) {
		int64_t pause = steps_pause(steps);
		longest = MAX(longest, pause);
		*steps = (struct steps){ .last = steps->last + pause,
					 .cpu_time = cpu_time,
					 .bytes = bytes,
					 .total_bytes = steps->total_bytes + bytes };
	}
	return longest;
}

static void cheap_steps_stay_short_for_days(void **state)
{
	struct steps steps = { 0 };
	assert_int_equal(run_until(&steps, 48 * HOUR, NS_PER_MS, 500), 250 * NS_PER_MS);
}

static void costly_steps_keep_to_the_limit(void **state)
{
	struct steps steps = { 0 };
	assert_int_equal(run_until(&steps, 100 * NS_PER_SECOND, 30 * NS_PER_MS, 100000),
			 NS_PER_SECOND);
	assert_int_equal(run_until(&steps, 48 * HOUR, 30 * NS_PER_MS, 100000), 10 * NS_PER_SECOND);
}

static void steps_shorten_again_with_their_cost(void **state)
{
	struct steps steps = { 0 };
	run_until(&steps, HOUR, 30 * NS_PER_MS, 100000);
	run_until(&steps, steps.last + 1, NS_PER_MS, 500);
	assert_int_equal(steps_pause(&steps), 250 * NS_PER_MS);
}

static void huge_steps_fill_neither_a_cpu_nor_the_disk(void **state)
{
	struct steps slow = { 0 }, large = { 0 };
	assert_int_equal(run_until(&slow, 60 * NS_PER_SECOND, NS_PER_SECOND, 500),
			 5 * NS_PER_SECOND);
	run_until(&large, HOUR, NS_PER_MS, 2000000);
	assert_in_range(large.total_bytes, 180000000, 200000000);
}

static void costly_steps_wait_for_a_starved_program(void **state)
{
	struct steps steps = { .last = 20 * NS_PER_SECOND,
			       .cpu_time = 100 * NS_PER_MS,
			       .costly_time = NS_PER_SECOND };
	int64_t now = steps.last + NS_PER_SECOND;
	assert_true(steps_outweigh_program(&steps, now, 3 * NS_PER_SECOND));
	assert_false(steps_outweigh_program(&steps, now, 20 * NS_PER_SECOND));
	assert_false(steps_outweigh_program(&steps, now + 9 * NS_PER_SECOND, 3 * NS_PER_SECOND));
	steps.cpu_time = NS_PER_MS;
	assert_false(steps_outweigh_program(&steps, now, 3 * NS_PER_SECOND));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(cheap_steps_stay_short_for_days),
		cmocka_unit_test(costly_steps_keep_to_the_limit),
		cmocka_unit_test(steps_shorten_again_with_their_cost),
		cmocka_unit_test(huge_steps_fill_neither_a_cpu_nor_the_disk),
		cmocka_unit_test(costly_steps_wait_for_a_starved_program),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
