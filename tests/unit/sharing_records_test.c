/* What the recorder makes of the memory of threads under --sharing, sound or overwritten. */
#include "sharing_specimen.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define LINE 0x10000
#define BLOCK_ID 7
#define ROUNDS 25

/* Both threads write an int of one line. Returns how often this one has. If it `may_stay` until the
 * process ends, its last sum is still in its table. */
static int64_t write_records(struct sharing_specimen *specimen, GRand *random, unsigned thread,
			     unsigned offset, bool may_flush, bool may_stay)
{
	struct sharing_memory *memory = specimen->memories[thread];
	struct segment_description segment = { .lane = thread, .is_counted = true };
	struct block_description block = { .id = BLOCK_ID,
					   .start = LINE,
					   .size = SHARING_LINE_SIZE,
					   .kind = g_rand_int_range(random, 0,
								    BLOCK_OF_STACK + 1) };
	sharing_specimen_send(memory, SHARING_SEGMENT, &segment, sizeof(segment));
	sharing_specimen_send(memory, SHARING_BLOCK, &block, sizeof(block));
	int64_t count = 0;
	for (int left = g_rand_int_range(random, 1, 6); left--;) {
		struct {
			struct access_sum sum;
			uint64_t block;
		} record = { .sum = { .line = LINE,
				      .starts = UINT64_C(1) << offset,
				      .busy_until = 1 + SHARING_BUSY_SPAN,
				      .site = sharing_specimen_site(thread, sizeof(int), true),
				      .count = g_rand_int_range(random, 300, 9999) },
			     .block = BLOCK_ID };
		if (left || !may_stay) {
			sharing_specimen_send(memory, SHARING_SUM, &record, sizeof(record));
		} else {
			size_t place = g_rand_int_range(random, 0, SHARING_TABLE_SIZE);
			memory->table[place] = record.sum;
			memory->blocks[place] = record.block;
		}
		count += record.sum.count;
		if (may_flush && g_rand_boolean(random))
			sharing_specimen_ask(specimen, thread, SHARING_FLUSH);
	}
	return count;
}

/* Returns the accesses that are falsely shared. */
static int64_t write_fight(struct sharing_specimen *specimen, GRand *random, bool may_flush)
{
	int64_t first = write_records(specimen, random, 0, 0, may_flush, may_flush);
	int64_t second = write_records(specimen, random, 1, sizeof(int), may_flush, false);
	return 2 * MIN(first, second);
}

static void each_sum_counts_once_whenever_it_is_read(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	for (int i = 0; i < ROUNDS; i++) {
		struct sharing_specimen specimen;
		sharing_specimen_init(&specimen);
		int64_t expected = write_fight(&specimen, random, true);
		for (int left = g_rand_int_range(random, 0, 4); left--;)
			sharing_specimen_ask(&specimen, 1,
					     g_rand_boolean(random) ? SHARING_FLUSH
								    : SHARING_LEAVE);
		struct sharing_verdict verdict = sharing_specimen_finish(&specimen);
		assert_int_equal(verdict.false_accesses, expected);
		assert_int_equal(verdict.true_accesses, 0);
		assert_false(verdict.has_gap);
		sharing_specimen_deinit(&specimen);
	}
}

static void append_damage(struct sharing_memory *memory, GRand *random, int kind)
{
	struct segment_description segment = { .lane_count = g_rand_int_range(random, 1, 999) };
	struct block_description block = { .id = BLOCK_ID, .start = LINE, .size = -LINE };
	if (kind == 0) {
		memory->outbox[memory->outbox_used++] = g_rand_int_range(random, 0, 99);
	} else if (kind == 1) {
		sharing_specimen_send(memory, SHARING_SEGMENT, &segment, sizeof(segment));
	} else if (kind == 2) {
		sharing_specimen_send(memory, SHARING_BLOCK, &block, sizeof(block));
	} else {
		memory->outbox_used = UINT64_MAX - g_rand_int(random);
	}
}

static void damage_is_a_gap_and_spares_earlier_records(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(2);
	for (int i = 0; i < ROUNDS; i++) {
		struct sharing_specimen specimen;
		sharing_specimen_init(&specimen);
		int64_t expected = write_fight(&specimen, random, false);
		append_damage(specimen.memories[g_rand_int_range(random, 0, 2)], random, i % 4);
		struct sharing_verdict verdict = sharing_specimen_finish(&specimen);
		assert_int_equal(verdict.false_accesses, expected);
		assert_true(verdict.has_gap);
		sharing_specimen_deinit(&specimen);
	}
}

/* The same in both threads, so that their sums can still meet. */
static void overwrite(struct sharing_specimen *specimen, GRand *random, size_t word)
{
	uint64_t value = (uint64_t)g_rand_int_range(random, -2, 3)
			 << g_rand_int_range(random, 0, 64);
	uint64_t old = specimen->memories[0]->outbox[word];
	for (unsigned thread = 0; thread < 2; thread++) {
		struct sharing_memory *memory = specimen->memories[thread];
		for (size_t i = word; i < memory->outbox_used; i++)
			memory->outbox[i] = memory->outbox[i] == old ? value : memory->outbox[i];
	}
}

static void any_words_give_a_sound_profile(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(3);
	int with_findings = 0;
	for (size_t i = 0; i < 4 * ROUNDS; i++) {
		struct sharing_specimen specimen;
		sharing_specimen_init(&specimen);
		write_fight(&specimen, random, false);
		overwrite(&specimen, random, i % specimen.memories[0]->outbox_used);
		with_findings += sharing_specimen_finish(&specimen).false_accesses > 0;
		sharing_specimen_deinit(&specimen);
	}
	assert_in_range(with_findings, ROUNDS, 4 * ROUNDS - 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_sum_counts_once_whenever_it_is_read),
		cmocka_unit_test(damage_is_a_gap_and_spares_earlier_records),
		cmocka_unit_test(any_words_give_a_sound_profile),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
