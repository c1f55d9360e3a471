/* What needs a hybrid processor or too few counters, on a made-up sysfs and made-up readings. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "events/access.h"
#include "events/counts.h"
#include "events/pmu.h"
#include "query/ratios.h"

static int use_hybrid_processor(void **state)
{
	pmu_folder = g_build_filename(g_getenv("TALLY_TEST_DATA"), "hybrid-sysfs", NULL);
	return !pmu_is_hybrid();
}

static void generic_events_go_to_the_unit_of_each_cpu(void **state)
{
	static const uint64_t units[] = { 4, 4, 10, 10, 4, 0 };
	for (int cpu = 0; cpu < (int)G_N_ELEMENTS(units); cpu++) {
		struct perf_event_attr hardware = { PERF_TYPE_HARDWARE, .config = 1 },
				       software = { PERF_TYPE_SOFTWARE, .config = 1 };
		pmu_adapt(&hardware, cpu);
		pmu_adapt(&software, cpu);
		assert_int_equal(hardware.config, units[cpu] << 32 | 1);
		assert_int_equal(software.config, 1);
	}
}

/* Before Linux 6.6, an Arm unit refuses an event that names it. */
static void arms_kinds_of_core_are_found_and_not_named(void **state)
{
	assert_true(pmu_knows_precision());
	const char *intel = pmu_folder;
	g_autofree char *arm =
		g_build_filename(g_getenv("TALLY_TEST_DATA"), "big-little-sysfs", NULL);
	pmu_folder = arm;
	struct perf_event_attr hardware = { PERF_TYPE_HARDWARE, .config = 1 };
	pmu_adapt(&hardware, 4);
	assert_int_equal(hardware.config, 1);
	assert_true(pmu_has_core() && pmu_is_hybrid() && !pmu_knows_precision());
	pmu_folder = intel;
}

static void terms_fill_their_bits(void **state)
{
	g_autoptr(GArray) specs = event_specs_new();
	assert_true(event_specs_parse(
		specs,
		"cpu_core/event=0x1c4,umask=2/k@70000,cpu_core/mem-loads,ldlat=30/pp,mem-loads",
		NULL));
	const struct event_spec *spec = event_specs_at(specs, 0);
	assert_true(spec->encoding.type == 4 && !spec->in_user && spec->period == 70000);
	assert_int_equal(spec[0].encoding.config[0], 0x1000002c4);
	assert_true(spec[1].encoding.config[0] == 0x1cd && spec[1].encoding.config[1] == 30 &&
		    spec[1].precision == 2);
	assert_int_equal(spec[2].encoding.config[1], 3);
	assert_false(event_specs_parse(specs, "cpu_core/umask=0x100/", NULL));
}

static void any_text_gives_events_or_an_error(void **state)
{
	static const char *const words[] = { "cpu_core", "/",  "/", "event", "=",  "0x1", ",", ":",
					     "u",	 "pP", "@", "7",     "cs", "r",	  "" };
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	for (int round = 0; round < 300; round++) {
		g_autoptr(GString) text = g_string_new(NULL);
		for (int i = g_rand_int_range(random, 1, 7); i; i--)
			g_string_append(text, words[g_rand_int(random) % G_N_ELEMENTS(words)]);
		g_autoptr(GArray) specs = event_specs_new();
		g_autoptr(GError) error = NULL;
		assert_true(event_specs_parse(specs, text->str, &error) ? specs->len && !error
									: error && *error->message);
	}
}

static void a_period_that_swamps_is_refused(void **state)
{
	g_autoptr(GArray) specs = event_specs_new();
	assert_true(
		event_specs_parse(specs, "cycles@1000,instructions@100000000,page-faults@1", NULL));
	assert_false(event_check_period(event_specs_at(specs, 0), NULL));
	assert_true(event_check_period(event_specs_at(specs, 1), NULL) &&
		    event_check_period(event_specs_at(specs, 2), NULL));
}

static void an_interval_is_scaled_by_its_own_share(void **state)
{
	g_autofree struct counts *earlier = g_malloc0(counts_size(1)),
				 *now = g_malloc0(counts_size(1));
	*earlier = (struct counts){ .enabled = { 100 }, { 100 }, 1 };
	*now = (struct counts){ .enabled = { 200 }, { 125 }, 1 };
	earlier->rows->values[0] = 1000;
	now->rows->values[0] = 1300;
	g_autofree struct counts *change = counts_since(now, earlier);
	assert_float_equal(counts_coverage(change, 0), 0.25, 1e-9);
	assert_float_equal(change->rows->values[0], 1200, 1e-9);
}

static void ratios_need_the_same_levels(void **state)
{
	static const char *const names[] = { "cycles:k", "instructions:u", "cycles:up",
					     "instructions" };
	struct ratio ratio;
	assert_true(ratio_find(names, 4, 1, &ratio));
	assert_int_equal(ratio.denominator, 2);
	assert_false(ratio_find(names, 4, 3, &ratio));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(generic_events_go_to_the_unit_of_each_cpu),
		cmocka_unit_test(arms_kinds_of_core_are_found_and_not_named),
		cmocka_unit_test(terms_fill_their_bits),
		cmocka_unit_test(any_text_gives_events_or_an_error),
		cmocka_unit_test(a_period_that_swamps_is_refused),
		cmocka_unit_test(an_interval_is_scaled_by_its_own_share),
		cmocka_unit_test(ratios_need_the_same_levels),
	};
	return cmocka_run_group_tests(tests, use_hybrid_processor, NULL);
}
