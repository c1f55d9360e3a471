/* The pairing of accesses, on seeded random threads whose answer is known. */
#include "count/shared_lines.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define LINE 0x10000
#define ROUNDS 200

static void add_up(void *context, enum sharing_kind kind, const struct contended_sum *sums,
		   size_t count)
{
	for (size_t i = 0; i < count; i++)
		((int64_t *)context)[kind] += sums[i].count;
}

/* In pieces, as a thread's table gives them. */
static void write_int(struct shared_lines *lines, GRand *random, uint32_t segment, unsigned offset,
		      int32_t count, uint64_t time)
{
	for (int32_t piece; count; count -= piece) {
		piece = g_rand_int_range(random, 1, count + 1);
		struct access_sum sum = { .line = LINE,
					  .starts = UINT64_C(1) << offset,
					  .busy_until = time + SHARING_BUSY_SPAN,
					  .site = sharing_site(1024, sizeof(int)) |
						  SHARING_SITE_WRITES,
					  .count = piece };
		shared_lines_add_sum(lines, segment, &sum, 0);
	}
}

/* Between two barriers, each of two threads has as many contended writes as the idler one makes. */
static void check_phases(GRand *random, unsigned second_offset, enum sharing_kind kind)
{
	struct shared_lines *lines = shared_lines_new();
	int64_t expected = 0, found[2] = { 0 };
	for (uint64_t phase = g_rand_int_range(random, 1, 20), time = 0; phase--; time++) {
		int32_t counts[2];
		for (uint32_t lane = 0; lane < 2; lane++) {
			counts[lane] =
				g_rand_boolean(random)
					? g_rand_int_range(random, SHARING_MIN_ACCESSES, 9999)
					: 0;
			uint32_t segment = shared_lines_add_segment(lines, lane + 1, lane,
								    (uint64_t[]){ time, time }, 2);
			write_int(lines, random, segment, lane * second_offset, counts[lane],
				  time + 1);
		}
		expected += INT64_C(2) * MIN(counts[0], counts[1]);
	}
	assert_true(shared_lines_compare(lines, add_up, found));
	assert_int_equal(found[kind], expected);
	assert_int_equal(found[!kind], 0);
	shared_lines_free(lines);
}

static void only_writes_of_one_phase_are_paired(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	for (int i = 0; i < ROUNDS; i++) {
		check_phases(random, g_rand_int_range(random, sizeof(int), SHARING_LINE_SIZE),
			     SHARING_FALSE);
		check_phases(random, g_rand_int_range(random, 0, sizeof(int)), SHARING_TRUE);
	}
}

static void any_sums_count_at_most_once_a_line(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(2);
	for (int i = 0; i < ROUNDS; i++) {
		struct shared_lines *lines = shared_lines_new();
		int64_t total = 0, found[2] = { 0 };
		for (int left = 50; left--;) {
			uint64_t clock[] = { g_rand_int(random), g_rand_int(random) };
			uint32_t lane = g_rand_int_range(random, 0, 4);
			struct access_sum sum = { .line = LINE,
						  .starts = (uint64_t)g_rand_int(random) << left,
						  .busy_until = g_rand_int(random),
						  .site = g_rand_int(random),
						  .count = g_rand_int(random) };
			shared_lines_add_sum(
				lines, shared_lines_add_segment(lines, lane, lane, clock, left % 3),
				&sum, left % 4);
			total += sum.count;
		}
		assert_true(shared_lines_compare(lines, add_up, found));
		assert_in_range(found[SHARING_TRUE], 1, 2 * total);
		assert_in_range(found[SHARING_FALSE], 0, 2 * total);
		shared_lines_free(lines);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_writes_of_one_phase_are_paired),
		cmocka_unit_test(any_sums_count_at_most_once_a_line),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
