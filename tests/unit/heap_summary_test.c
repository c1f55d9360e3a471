/* The summary of a heap profile, on random profiles whose figures may be any numbers. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "query/scan.h"
#include "random_profile.h"
#include "render/heap_summary.h"

#define SEEDS 200
#define SAMPLES 40

static void origins_share_out_the_whole_cost(void **state)
{
	for (uint32_t seed = 0; seed < SEEDS; seed++) {
		SCOPED(random_profile) made;
		random_profile_init(&made, seed);
		random_profile_grow(&made, SAMPLES);
		AUTO(query) query = query_new(made.profile, "level", NULL, NULL);
		g_autofree int64_t *costs = query_costs(query, query->metric, SAMPLE_STACK);
		AUTO(origins) origins = origins_new(made.profile, ORIGINS_OF_MEMORY);
		g_autoptr(GArray) listed =
			stack_costs_list(costs, profile_count(made.profile, PROFILE_STACKS));
		g_autoptr(GArray) top = origins_top(origins, listed, SAMPLES);
		const struct origin *list = (const struct origin *)top->data;
		int64_t sum = 0;
		for (size_t i = 0; i < top->len; i++) {
			assert_in_range(list[i].depth, 1, ORIGIN_MAX_DEPTH);
			assert_true(!i || cost_size(list[i].cost) <= cost_size(list[i - 1].cost));
			sum += list[i].cost;
		}
		assert_int_equal(sum, samples_total(made.profile, query->metric));
	}
}

static int64_t wild_number(struct random_profile *made)
{
	static const int64_t numbers[] = { 0, 1, -1, 4096, INT64_MAX, INT64_MIN, INT64_MAX / 3 };
	return numbers[random_below(made, G_N_ELEMENTS(numbers))];
}

static void add_wild_heap(struct random_profile *made)
{
	static const char *const names[] = { "alloc-bytes",  "alloc-count",	"live-bytes",
					     "live-count",   "peak-bytes",	"leaked-count",
					     "leaked-bytes", "mmap-peak-bytes", "fd-open" };
	static const char *const sizes[] = { "0-8",   "9-16",	"17-32",
					     "33-64", "65-128", "1-9223372036854775807",
					     "5-3",   "-",	"" };
	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		if (i < 2 || random_below(made, 4))
			profile_add_metric(
				made->profile,
				(struct metric){ names[i], "bytes",
						 .rule = random_below(made, METRIC_RULE_COUNT) });
	}
	for (size_t i = 0; i < SAMPLES; i++) {
		int64_t values[RANDOM_METRICS + G_N_ELEMENTS(names)];
		for (size_t j = 0; j < G_N_ELEMENTS(values); j++)
			values[j] = wild_number(made);
		struct sample sample = { .time = wild_number(made) };
		sample.stack = random_below(made, profile_count(made->profile, PROFILE_STACKS));
		sample.thread = random_below(made, profile_count(made->profile, PROFILE_THREADS));
		sample.labels = profile_add_label(
			made->profile,
			(struct label){ "size", .value = sizes[i % G_N_ELEMENTS(sizes)] });
		samples_add(made->profile, &sample, values);
		struct point point = { i % 2 ? "heap" : "rss", .time = wild_number(made) };
		point.value = wild_number(made);
		point.process = random_row(made, PROFILE_PROCESSES);
		profile_add_point(made->profile, point);
	}
}

static void any_figures_can_be_printed(void **state)
{
	for (uint32_t seed = 0; seed < SEEDS; seed++) {
		SCOPED(random_profile) made;
		random_profile_init(&made, seed);
		random_profile_grow(&made, SAMPLES);
		add_wild_heap(&made);
		struct filter filter = { .since = { seed % 2 ? "5us" : NULL, true, .time = 5 } };
		AUTO(query) query = query_new(made.profile, "alloc-bytes", &filter, NULL);
		AUTO(heap_summary) summary = heap_summary_new(query);

		g_autofree char *text = NULL;
		size_t size;
		FILE *out = open_memstream(&text, &size);
		heap_summary_print(summary, &(struct terminal){ .out = out,
								.width = seed % 90,
								.colour = seed % 3 == 0 });
		fclose(out);
		assert_true(size && g_utf8_validate_len(text, size, NULL));
		g_autoptr(json_t) json = heap_summary_json(summary);
		assert_non_null(json_object_get(json_object_get(json, "totals"), "sum"));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(origins_share_out_the_whole_cost),
		cmocka_unit_test(any_figures_can_be_printed),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
