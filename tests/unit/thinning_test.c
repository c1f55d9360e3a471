/* Sampling spans keeps counts, maxima and rare calls, and shifts no percentile. */
#include "spans/thinning.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>

#include <cmocka.h>

#include "profile/model.h"

#define ROUNDS 40
#define RARE_NS 1000000000

static const char *const names[] = { "first", "second", "third" };

struct summary {
	uint64_t calls;
	uint64_t rare_rows;
	uint64_t below_middle;
	int64_t slowest;
};

static struct summary summarize(const GArray *spans, const char *name)
{
	struct summary summary = { 0 };
	for (size_t i = 0; i < spans->len; i++) {
		const struct timed_span *span = &g_array_index(spans, struct timed_span, i);
		if (span->name != name)
			continue;
		summary.calls += span->weight;
		summary.rare_rows += span->duration_ns >= RARE_NS;
		summary.below_middle += span->duration_ns < 1500 ? span->weight : 0;
		summary.slowest = MAX(summary.slowest, span->duration_ns);
	}
	return summary;
}

static GArray *random_spans(GRand *random)
{
	GArray *spans = g_array_new(false, false, sizeof(struct timed_span));
	for (int i = g_rand_int_range(random, 5000, 20000); i--;) {
		struct timed_span span = {
			.name = names[g_rand_int_range(random, 0, G_N_ELEMENTS(names))],
			.duration_ns = g_rand_int_range(random, 0, 3000) + (i % 2000 ? 0 : RARE_NS),
			.weight = 1u << g_rand_int_range(random, 0, 4),
		};
		g_array_append_val(spans, span);
	}
	return spans;
}

static void keeps_what_reports_show(void **state)
{
	for (uint32_t seed = 0; seed < ROUNDS; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		g_autoptr(GArray) all = random_spans(random);
		g_autoptr(GArray) kept = g_array_copy(all);
		size_t allowance = g_rand_int_range(random, 1000, 4000);
		thinning_apply(kept, allowance, random);
		assert_in_range(kept->len, allowance * 9 / 10, allowance);
		for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
			struct summary before = summarize(all, names[i]);
			struct summary after = summarize(kept, names[i]);
			assert_int_equal(after.calls, before.calls);
			assert_int_equal(after.rare_rows, before.rare_rows);
			assert_int_equal(after.slowest, before.slowest);
			assert_in_range(after.below_middle, before.below_middle - before.calls / 50,
					before.below_middle + before.calls / 50);
		}
	}
}

static void keeps_each_name_without_any_allowance(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	g_autoptr(GArray) all = random_spans(random);
	g_autoptr(GArray) kept = g_array_copy(all);
	thinning_apply(kept, 0, random);
	assert_in_range(kept->len, G_N_ELEMENTS(names), 50);
	for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
		assert_int_equal(summarize(kept, names[i]).calls, summarize(all, names[i]).calls);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(keeps_what_reports_show),
		cmocka_unit_test(keeps_each_name_without_any_allowance),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
