/* Seeded properties of all that reads Python's memory, and of what is done with its frames. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "python_properties.h"
#include "random_profile.h"
#include "runtimes/python/lines.h"
#include "runtimes/python/threads.h"

#define ROUNDS 300
#define FIRST_LINE 100000
#define MAX_RUNS 20

/* Bytecode that is all on one line, or on none if that is 0. */
struct run_of_code {
	int size;
	int line;
};

static void put_byte(GByteArray *table, int byte)
{
	g_byte_array_append(table, &(uint8_t){ byte }, 1);
}

static void put_pair(GByteArray *table, int size, int change)
{
	put_byte(table, size);
	put_byte(table, change);
}

/* In 3.9 a change of line comes after a distance, which is the size of the run before. */
static void encode_change(GByteArray *table, int distance, int change)
{
	for (; distance > 255; distance -= 255)
		put_pair(table, 255, 0);
	do {
		int step = CLAMP(change, -128, 127);
		put_pair(table, distance, step);
		distance = 0;
		change -= step;
	} while (change);
}

static void encode_pairs(GByteArray *table, struct run_of_code run, int change)
{
	for (; ABS(change) > 127; change -= CLAMP(change, -127, 127))
		put_pair(table, 0, CLAMP(change, -127, 127));
	for (; run.size > 0; run.size -= 254, change = 0)
		put_pair(table, MIN(run.size, 254), run.line ? change : -128);
}

static void put_varint(GByteArray *table, unsigned value)
{
	for (; value >= 64; value >>= 6)
		put_byte(table, 64 | value % 64);
	put_byte(table, (int)value);
}

/* Takes any of the kinds of entry that can hold the change. */
static void encode_entries(GByteArray *table, struct run_of_code run, int change, GRand *random)
{
	for (int left = run.size / 2; left > 0; left -= 8, change = 0) {
		int kind = g_rand_int_range(random, 13, 15);
		if (!run.line)
			kind = 15;
		else if (!change && g_rand_boolean(random))
			kind = g_rand_int_range(random, 0, 10);
		else if (change >= 0 && change < 3 && g_rand_boolean(random))
			kind = 10 + change;
		put_byte(table, 0x80 | kind << 3 | (MIN(left, 8) - 1));
		if (kind == 13 || kind == 14)
			put_varint(table, ABS(change) << 1 | (change < 0));
		for (int columns = kind < 10 ? 1 : kind < 13 ? 2 : 0; columns; columns--)
			put_byte(table, g_rand_int_range(random, 0, 128));
		for (int numbers = kind == 14 ? 3 : 0; numbers; numbers--)
			put_varint(table, g_rand_int_range(random, 0, 5000));
	}
}

static void assert_round_trip(unsigned minor, GRand *random)
{
	struct run_of_code runs[MAX_RUNS];
	g_autoptr(GByteArray) table = g_byte_array_new();
	for (int i = 0, line = FIRST_LINE; i < MAX_RUNS; i++) {
		int reach = g_rand_boolean(random) ? 3 : 4500;
		bool has_line = minor == 9 || g_rand_int_range(random, 0, 5);
		int change = has_line ? g_rand_int_range(random, -reach, reach) : 0;
		line += change;
		runs[i].size = 2 * g_rand_int_range(random, 1, g_rand_boolean(random) ? 10 : 300);
		runs[i].line = has_line ? line : 0;
		if (minor == 9)
			encode_change(table, i ? runs[i - 1].size : 0, change);
		else if (minor == 10)
			encode_pairs(table, runs[i], change);
		else
			encode_entries(table, runs[i], change, random);
	}
	g_autoptr(GArray) lines = python_lines_decode(minor, FIRST_LINE, table->data, table->len);
	for (int i = 0, offset = 0; i < MAX_RUNS; i++) {
		for (int end = offset + runs[i].size; offset < end; offset += 2)
			assert_int_equal(python_lines_find(lines, offset), runs[i].line);
	}
}

static void line_tables_give_back_their_lines(void **state)
{
	for (uint32_t seed = 0; seed < ROUNDS; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		assert_round_trip(9 + seed % 3, random);
	}
}

static GByteArray *random_bytes(GRand *random)
{
	GByteArray *bytes = g_byte_array_new();
	for (int count = g_rand_int_range(random, 1, 100); count; count--)
		put_byte(bytes, g_rand_int_range(random, 0, 256));
	return bytes;
}

static void any_bytes_decode_to_ordered_lines(void **state)
{
	static const int32_t first_lines[] = { INT32_MIN, 0, 1, FIRST_LINE, INT32_MAX };
	size_t with_lines = 0;
	for (uint32_t seed = 0; seed < 10 * ROUNDS; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		g_autoptr(GByteArray) table = random_bytes(random);
		with_lines += python_check_lines(9 + seed % 3,
						 first_lines[seed % G_N_ELEMENTS(first_lines)],
						 table->data, table->len);
	}
	assert_in_range(with_lines, ROUNDS, SIZE_MAX);
}

static void assert_stack_is_read(struct python_memory *memory, const struct python_runtime *runtime)
{
	g_autoptr(GArray) frames = g_array_new(false, false, sizeof(struct python_frame));
	struct python_stack stack = python_read_stack(
		memory, runtime, (struct python_thread){ .descriptor = SPECIMEN_THREAD_ID },
		frames);
	assert_int_equal(stack.status, PYTHON_IS_WHOLE);
	assert_int_equal(stack.count, SPECIMEN_FRAMES + (runtime->layout.minor >= 12));
	AUTO(profile) profile = profile_new();
	struct python_codes *codes = python_codes_new(profile);
	for (size_t i = 0; i < SPECIMEN_FRAMES; i++) {
		uint32_t number = python_read_code(memory, runtime, &stack.frames[i], codes);
		uint32_t location = python_codes_locate(codes, number, stack.frames[i].offset);
		const struct frame *frame =
			profile_frame(profile, profile_location(profile, location)->frame);
		assert_string_equal(profile_function(profile, frame->function)->name,
				    specimen_functions[i]);
		assert_string_equal(profile_source(profile, frame->source)->path, SPECIMEN_FILE);
		assert_int_equal(frame->line, 10 * (i + 1) + 1);
	}
	python_codes_free(codes);
}

static GHashTable *search_once(struct python_memory *memory, const struct python_runtime *runtime)
{
	SCOPED(python_threads) threads = { 0 };
	return python_threads_search(&threads, memory, runtime, SPECIMEN_FIRST_TID, false);
}

static void sound_memory_is_read_whole(void **state)
{
	for (unsigned kind = 0; kind < SPECIMEN_KINDS; kind++) {
		g_autoptr(GByteArray) bytes = python_specimen_new(kind);
		struct python_memory memory = python_specimen_memory(bytes);
		struct python_runtime runtime = python_specimen_runtime(kind);
		assert_stack_is_read(&memory, &runtime);
		g_autoptr(GHashTable) names = search_once(&memory, &runtime);
		assert_int_equal(g_hash_table_size(names), SPECIMEN_THREADS);
		for (size_t i = 0; i < SPECIMEN_THREADS; i++)
			assert_string_equal(
				g_hash_table_lookup(names,
						    GSIZE_TO_POINTER(SPECIMEN_FIRST_TID + i)),
				specimen_thread_names[i]);
	}
}

/* Changes words that are in use. A pointer to itself or to another object makes circles. */
static void damage(GByteArray *bytes, GRand *random)
{
	uint64_t *words = (uint64_t *)bytes->data;
	size_t count = bytes->len / sizeof(*words);
	for (int left = g_rand_int_range(random, 1, 5); left;) {
		size_t at = g_rand_int(random) % count, other = g_rand_int(random) % count;
		if (!words[other] || (!words[at] && g_rand_int(random) % 16))
			continue;
		const uint64_t choices[] = { words[other], SPECIMEN_ADDRESS + at * sizeof(*words),
					     words[at] ^ UINT64_C(1) << other % 64, 0, UINT64_MAX };
		words[at] = choices[g_rand_int(random) % G_N_ELEMENTS(choices)];
		left--;
	}
}

static void damaged_memory_is_read_within_bounds(void **state)
{
	size_t understood = 0;
	for (uint32_t seed = 0; seed < 5 * ROUNDS; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		g_autoptr(GByteArray) bytes = python_specimen_new(seed % SPECIMEN_KINDS);
		damage(bytes, random);
		understood += python_check_memory(seed % SPECIMEN_KINDS, bytes);
	}
	assert_in_range(understood, ROUNDS, 4 * ROUNDS);
}

/* For a stretch of reads, the memory of a thread's name holds another string. */
struct reuse {
	struct python_memory sound;
	char *name;
	size_t read_count;
	size_t start;
	size_t end;
};

static bool read_during_reuse(const struct python_memory *memory, uint64_t address, void *bytes,
			      size_t size)
{
	struct reuse *reuse = memory->context;
	*reuse->name =
		reuse->read_count >= reuse->start && reuse->read_count < reuse->end ? 'X' : 'a';
	reuse->read_count++;
	return python_memory_read(&reuse->sound, address, bytes, size);
}

static void a_name_that_is_freed_while_it_is_read_does_not_show(void **state)
{
	const char *name = specimen_thread_names[1];
	g_autoptr(GByteArray) bytes = python_specimen_new(2);
	struct python_runtime runtime = python_specimen_runtime(2);
	char *place = memmem(bytes->data, bytes->len, name, strlen(name));
	size_t refused = 0;
	for (size_t start = 0; start < ROUNDS; start++) {
		struct reuse reuse = { .sound = python_specimen_memory(bytes),
				       .name = place,
				       .start = start,
				       .end = start + 30 };
		struct python_memory memory = { .read_copy = read_during_reuse, .context = &reuse };
		g_autoptr(GHashTable) names = search_once(&memory, &runtime);
		const char *found =
			g_hash_table_lookup(names, GINT_TO_POINTER(SPECIMEN_FIRST_TID + 1));
		assert_string_equal(found ?: name, name);
		refused += !found;
	}
	assert_in_range(refused, 1, ROUNDS - 1);
}

static void a_merge_keeps_all_frames_in_order(void **state)
{
	size_t mixed = 0;
	for (uint32_t seed = 0; seed < 10 * ROUNDS; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		g_autoptr(GByteArray) frames = random_bytes(random);
		mixed += python_check_merge(seed % SPECIMEN_KINDS, seed % 2, frames->data,
					    frames->len);
	}
	assert_in_range(mixed, ROUNDS, SIZE_MAX);
}

static void folding_loses_no_cost(void **state)
{
	size_t shortened = 0;
	for (uint32_t seed = 0; seed < ROUNDS; seed++) {
		SCOPED(random_profile) made;
		random_profile_init(&made, seed);
		random_profile_add_interpreter(&made);
		for (int i = 0; i < 3; i++)
			random_profile_grow(&made, 20);
		uint32_t stack_count = profile_count(made.profile, PROFILE_STACKS);
		python_check_fold(made.profile);
		shortened += profile_count(made.profile, PROFILE_STACKS) < stack_count;
	}
	assert_in_range(shortened, ROUNDS / 2, ROUNDS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(line_tables_give_back_their_lines),
		cmocka_unit_test(any_bytes_decode_to_ordered_lines),
		cmocka_unit_test(sound_memory_is_read_whole),
		cmocka_unit_test(damaged_memory_is_read_within_bounds),
		cmocka_unit_test(a_name_that_is_freed_while_it_is_read_does_not_show),
		cmocka_unit_test(a_merge_keeps_all_frames_in_order),
		cmocka_unit_test(folding_loses_no_cost),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
