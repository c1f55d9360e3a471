/* Tables of blocks in our own memory: random ones against a model, and ones full of garbage. */
#include <glib.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

#include "heap/live_blocks.h"
#include "heap/resident_blocks.h"
#include "os/cleanup.h"

#define ROUNDS 40
#define ROW_COUNT 8
#define PLANE_COUNT 2
#define HEAP_START (UINT64_C(1) << 32)
#define HEAP_PAGES 300
#define HEAP_END (HEAP_START + (uint64_t)HEAP_PAGES * TARGET_PAGE_SIZE)
#define TABLE_SIZE (BLOCK_TABLE_ENTRIES * sizeof(union agent_block))

struct fixture {
	GRand *random;
	struct agent_process process;
	union agent_block *tables[PLANE_COUNT];
	struct target_memory memory;
	struct resident_map map;
	bool is_resident[HEAP_PAGES];
	int64_t pinned[ROW_COUNT];
};

static void fixture_init(struct fixture *fixture, uint32_t seed, bool is_dense)
{
	*fixture = (struct fixture){
		.random = g_rand_new_with_seed(seed),
		.process = { .pid = getpid(),
			     .memory =
				     g_aligned_alloc0(1,
						      sizeof(struct agent_memory) +
							      ROW_COUNT * sizeof(struct agent_row),
						      _Alignof(struct agent_memory)),
			     .rows = g_array_set_size(
				     g_array_new(false, true, sizeof(struct agent_row_record)),
				     ROW_COUNT),
			     .block_tables = g_array_new(false, false,
							 sizeof(struct agent_block_table_record)) },
		.map.runs = g_array_new(false, false, sizeof(struct resident_run)),
	};
	for (size_t plane = PLANE_COUNT; plane--;) {
		fixture->tables[plane] = mmap(NULL, TABLE_SIZE, PROT_READ | PROT_WRITE,
					      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		struct agent_block_table_record record = { .address =
								   (uint64_t)fixture->tables[plane],
							   .first_block = HEAP_START + 8 * plane,
							   .is_dense = is_dense };
		g_array_append_val(fixture->process.block_tables, record);
	}
	for (size_t i = 0; i < HEAP_PAGES; i++) {
		uint64_t start = HEAP_START + i * TARGET_PAGE_SIZE;
		struct resident_run run = { .start = start,
					    .end = start + TARGET_PAGE_SIZE,
					    .part = RESIDENT_KEPT };
		fixture->is_resident[i] = g_rand_int_range(fixture->random, 0, 5);
		g_array_append_vals(fixture->map.runs, &run, fixture->is_resident[i]);
	}
	fixture->map.bytes[RESIDENT_KEPT] = (int64_t)fixture->map.runs->len * TARGET_PAGE_SIZE;
	assert_true(target_memory_init(&fixture->memory, getpid()));
}

static void fixture_deinit(struct fixture *fixture)
{
	g_rand_free(fixture->random);
	g_aligned_free(fixture->process.memory);
	g_array_unref(fixture->process.rows);
	g_array_unref(fixture->process.block_tables);
	for (size_t plane = 0; plane < PLANE_COUNT; plane++)
		munmap(fixture->tables[plane], TABLE_SIZE);
	target_memory_deinit(&fixture->memory);
	resident_map_deinit(&fixture->map);
}

static uint64_t draw_size(struct fixture *fixture)
{
	return g_rand_int_range(fixture->random, 1, 16 << g_rand_int_range(fixture->random, 0, 11));
}

/* Whatever the table holds, no byte is lost, counted twice or pinned by nobody. */
static void count_and_check_sums(struct fixture *fixture)
{
	SCOPED(block_reader) reader;
	block_reader_init(&reader, &fixture->process, &fixture->memory);
	resident_blocks_count(&fixture->map, &reader, fixture->pinned);
	const int64_t *bytes = fixture->map.bytes;
	assert_false(reader.has_failed);
	assert_true(bytes[RESIDENT_LIVE] >= 0 && bytes[RESIDENT_OVERHEAD] >= 0);
	assert_true(bytes[RESIDENT_KEPT] >= bytes[RESIDENT_PINNED]);
	assert_int_equal(bytes[RESIDENT_LIVE] + bytes[RESIDENT_OVERHEAD] + bytes[RESIDENT_KEPT],
			 (int64_t)fixture->map.runs->len * TARGET_PAGE_SIZE);
	int64_t sum = 0;
	for (size_t row = 1; row < ROW_COUNT; row++)
		sum += fixture->pinned[row];
	assert_int_equal(sum, bytes[RESIDENT_PINNED]);
}

static void blocks_of_all_planes_come_by_address(void **state)
{
	for (uint32_t seed = 0; seed < ROUNDS; seed++) {
		SCOPED(fixture) fixture;
		fixture_init(&fixture, seed, false);
		g_autoptr(GArray) made = g_array_new(false, false, sizeof(struct live_block));
		for (uint64_t at = 0; HEAP_START + at < HEAP_END;
		     at += (draw_size(&fixture) + 7) & -8) {
			struct live_block block = { .start = HEAP_START + at,
						    .size = 8,
						    .row = seed % 7 + 1 };
			fixture.tables[at / 8 % 2][at / 16] =
				(union agent_block){ .row = block.row, .size = 8 };
			g_array_append_val(made, block);
		}
		g_autoptr(GArray) found = live_blocks_read(&fixture.process, &fixture.memory);
		assert_int_equal(found->len, made->len);
		assert_memory_equal(found->data, made->data, made->len * sizeof(struct live_block));
		count_and_check_sums(&fixture);
	}
}

static void chunks_of_glibc_agree_with_a_count_of_each_byte(void **state)
{
	for (uint32_t seed = 0; seed < ROUNDS; seed++) {
		SCOPED(fixture) fixture;
		fixture_init(&fixture, seed, true);
		int64_t taken[HEAP_PAGES] = { 0 };
		int64_t live = 0;
		for (uint64_t at = 16, size, chunk; at < HEAP_END - HEAP_START - (32 << 10);
		     at += chunk) {
			size = draw_size(&fixture);
			chunk = MAX((size + 8 + 15) & -16, 32);
			if (g_rand_boolean(fixture.random))
				continue;
			fixture.tables[0][at / 32] = (union agent_block){ .row = size % 7 + 1,
									  .is_upper = at / 16 % 2,
									  .size = size };
			for (uint64_t byte = at - 8; byte < at - 8 + chunk; byte++) {
				size_t page = byte / TARGET_PAGE_SIZE;
				taken[page] += fixture.is_resident[page];
				live += fixture.is_resident[page] && byte >= at && byte < at + size;
			}
		}
		int64_t pinned = 0;
		for (size_t page = 0; page < HEAP_PAGES; page++)
			pinned += taken[page] ? TARGET_PAGE_SIZE - taken[page] : 0;
		count_and_check_sums(&fixture);
		assert_int_equal(fixture.map.bytes[RESIDENT_LIVE], live);
		assert_int_equal(fixture.map.bytes[RESIDENT_PINNED], pinned);
	}
}

static void garbage_keeps_the_sums(void **state)
{
	for (uint32_t seed = 0; seed < ROUNDS; seed++) {
		SCOPED(fixture) fixture;
		fixture_init(&fixture, seed, seed % 2);
		GRand *random = fixture.random;
		for (size_t row = 0; row < ROW_COUNT; row++)
			agent_rows(fixture.process.memory)[row] =
				(struct agent_row){ .slack = (int32_t)g_rand_int(random) >>
							     seed % 32,
						    .count = g_rand_int_range(random, -1, 9) };
		for (int i = 0; i < 20000; i++)
			fixture.tables[i % 2][g_rand_int_range(random, 0, 1 << (seed % 8 + 10))] =
				(union agent_block){ .row = g_rand_int_range(random, 0,
									     2 * ROW_COUNT),
						     .is_upper = g_rand_boolean(random),
						     .size = (uint64_t)g_rand_int(random) << 8 >>
							     g_rand_int_range(random, 0, 41) };
		count_and_check_sums(&fixture);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(blocks_of_all_planes_come_by_address),
		cmocka_unit_test(chunks_of_glibc_agree_with_a_count_of_each_byte),
		cmocka_unit_test(garbage_keeps_the_sums),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
