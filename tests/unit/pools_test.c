/* Parts of a pool never overlap, start as zeros, and lie where their owners can reach them. */
#include <glib.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

#include "link/pools.h"
#include "os/cleanup.h"

#define PART_COUNT 12
#define PAGE ((uint64_t)getpagesize())
#define MAX_PAGES 9

static uint8_t byte_at(const struct pool_part *part, uint64_t offset)
{
	uint8_t byte = UINT8_MAX;
	assert_int_equal(pool_part_read(part, &byte, 1, offset), 1);
	return byte;
}

static void check_and_fill(const struct pool_part *part, uint8_t expected, uint8_t next)
{
	for (uint64_t at = 0; at < part->place.size; at += PAGE) {
		assert_int_equal(byte_at(part, at), expected);
		assert_int_equal(pwrite(part->pool->fd, &next, 1, (off_t)(part->place.offset + at)),
				 1);
	}
}

static void random_use_keeps_parts_apart(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	SCOPED(pools) pools;
	pools_init(&pools);
	struct pool *pool = pools_add(&pools);
	struct pool_part first, parts[PART_COUNT] = { 0 };
	assert_true(pool_take(pool, 0, 1, true, &first));
	for (int step = 0; step < 5000; step++) {
		uint8_t index = g_rand_int_range(random, 0, PART_COUNT);
		struct pool_part *part = &parts[index];
		if (part->pool) {
			check_and_fill(part, index + 1, index + 1);
			pool_part_release(part, false);
			continue;
		}
		uint64_t after = first.place.size * g_rand_int_range(random, 1, 3);
		after = MIN(after, pool->size - PAGE);
		assert_true(pool_take(pool, after, g_rand_int_range(random, 1, MAX_PAGES * PAGE),
				      g_rand_boolean(random), part));
		assert_true(part->place.offset > after);
		check_and_fill(part, 0, index + 1);
	}
	assert_true(pool->size < UINT64_C(2) * PART_COUNT * (MAX_PAGES + 1) * PAGE);
}

static bool survives_sweeps(struct pools *pools, uint32_t number)
{
	for (int i = 0; i < 20; i++)
		assert_non_null(pools_add(pools));
	return pools_find(pools, number);
}

static void a_pool_lasts_while_anybody_can_use_it(void **state)
{
	SCOPED(pools) pools;
	pools_init(&pools);
	struct pool *pool = pools_add(&pools);
	uint32_t number = pool->number;
	struct pool_part part;
	assert_true(pool_take(pool, 0, 1, false, &part));
	assert_true(survives_sweeps(&pools, number));
	void *anchor = pool_part_map(&part);
	pool_part_release(&part, true);
	assert_true(survives_sweeps(&pools, number));
	munmap(anchor, PAGE);
	assert_false(survives_sweeps(&pools, number));

	pool = pools_add(&pools);
	number = pool->number;
	int kept = pool_open_for_keeping(pool);
	assert_true(survives_sweeps(&pools, number));
	close(kept);
	assert_false(survives_sweeps(&pools, number));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_use_keeps_parts_apart),
		cmocka_unit_test(a_pool_lasts_while_anybody_can_use_it),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
