/* The agent's lists of spans, against an array with an owner for each address. */
#include <glib.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "injected/agent/spans.h"

#define ADDRESSES 2000

static void expect_owners(const struct agent_spans *list, const uint32_t *expected)
{
	uint32_t owners[ADDRESSES] = { 0 };
	for (const struct agent_span *span = list->spans; span < list->spans + list->count;
	     span++) {
		assert_true(span->start < span->end);
		for (uint64_t at = span->start; at < span->end; at++)
			owners[at] += span->row;
	}
	assert_memory_equal(owners, expected, sizeof(owners));
}

static void cut_all(struct agent_spans *list, uint64_t start, uint64_t end, uint32_t *owners)
{
	struct agent_span cut;
	int pieces_left;
	for (uint32_t count = list->count; spans_cut(list, start, end, &cut, &pieces_left);
	     count = list->count) {
		assert_int_equal(list->count, count - 1 + pieces_left);
		for (uint64_t at = cut.start; at < cut.end; at++) {
			assert_in_range(at, start, end - 1);
			assert_int_equal(owners[at], cut.row);
			owners[at] = 0;
		}
	}
	for (uint64_t at = start; at < end; at++)
		assert_int_equal(owners[at], 0);
}

static void random_changes(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	g_autofree struct agent_spans *list = g_new0(struct agent_spans, 1);
	uint32_t owners[ADDRESSES] = { 0 };
	for (uint32_t row = 1; row < 10000; row++) {
		int length = g_rand_int_range(random, 1, row % 500 ? 20 : ADDRESSES);
		uint64_t start = g_rand_int_range(random, 0, ADDRESSES - length + 1);
		struct agent_span span = { start, start + length, .row = row };
		if (g_rand_boolean(random)) {
			cut_all(list, span.start, span.end, owners);
		} else {
			assert_true(spans_add(list, span));
			for (uint64_t at = span.start; at < span.end; at++)
				owners[at] = row;
		}
		expect_owners(list, owners);
	}
}

static void a_full_list_refuses_more(void **state)
{
	g_autofree struct agent_spans *list = g_new0(struct agent_spans, 1);
	for (uint64_t at = 0; at <= AGENT_MAX_SPANS; at++)
		assert_int_equal(spans_add(list, (struct agent_span){ at, at + 1, .row = 1 }),
				 at < AGENT_MAX_SPANS);
	struct agent_span cut;
	int pieces_left;
	for (uint64_t at = 0; at <= AGENT_MAX_SPANS; at++)
		assert_int_equal(spans_cut(list, at, at + 1, &cut, &pieces_left),
				 at < AGENT_MAX_SPANS);
	assert_int_equal(list->count, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_changes),
		cmocka_unit_test(a_full_list_refuses_more),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
