/* The reader of span logs, against what tally.h has written, and against any bytes. */
#include <tally.h> /* first, so that it brings its writers */

#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#include "spans/span_log.h"

#define MAX_DEPTH 40
#define GUARD 0xa5

/* It reads an own log in this very process. */
struct reader {
	struct recording *recording;
	struct span_batch batch;
	struct span_log_host host;
	struct span_log log;
};

static void reader_init(struct reader *reader, struct tally_log_ *log)
{
	reader->recording = recording_new("record", "", "/dev/null", NULL, NULL);
	span_batch_init(&reader->batch, reader->recording);
	reader->host = (struct span_log_host){ .batch = &reader->batch,
					       .joined = g_hash_table_new(NULL, NULL) };
	tick_clock_init(&reader->host.clock);
	reader->log = (struct span_log){ .host = &reader->host,
					 .fd = open("/proc/self/mem", O_RDWR | O_CLOEXEC),
					 .base = (uint64_t)log,
					 .ring_size = TALLY_OWN_RING_ };
}

static const struct profile *reader_conclude(struct reader *reader)
{
	span_log_conclude(&reader->log);
	span_batch_flush(&reader->batch, true);
	return reader->recording->profile;
}

static void reader_deinit(struct reader *reader)
{
	close(reader->log.fd);
	g_hash_table_unref(reader->host.joined);
	span_batch_deinit(&reader->batch);
	recording_free(reader->recording);
}

/* Returns what is to be kept of it: as many whole characters as fit. */
static char *make_name(GRand *random, GString *name)
{
	static const char *const characters[] = { "a", "é", "€", "𝄞" };
	const char *character = characters[g_rand_int_range(random, 0, G_N_ELEMENTS(characters))];
	g_string_printf(name, "%d", g_rand_int_range(random, 0, 20));
	size_t kept = name->len;
	for (int count = g_rand_int_range(random, 0, 120); count--;) {
		g_string_append(name, character);
		kept = name->len < TALLY_NAME_SIZE_ ? name->len : kept;
	}
	return g_strndup(name->str, kept);
}

static void add_to_count(GHashTable *counts, const char *kind, const char *name, int amount)
{
	char *key = g_strconcat(kind, " ", name, NULL);
	int count = GPOINTER_TO_INT(g_hash_table_lookup(counts, key)) + amount;
	g_hash_table_insert(counts, key, GINT_TO_POINTER(count));
}

/* Enough to go round the ring, with drains that come before the writers take it for a flood. */
static void write_calls(GRand *random, struct span_log *log, GHashTable *counts)
{
	g_autoptr(GPtrArray) open_names = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GString) name = g_string_new(NULL);
	for (int i = 0, next_drain = 0; i < 3 * (int)TALLY_OWN_RING_; i++) {
		int choice = g_rand_int_range(random, 0, 9);
		if (!choice) {
			g_autofree char *kept = make_name(random, name);
			add_to_count(counts, "mark", kept, 1);
			tally_mark(name->str);
		} else if (choice % 2 && open_names->len < MAX_DEPTH) {
			g_ptr_array_add(open_names, make_name(random, name));
			tally_span_begin(name->str);
		} else {
			tally_span_end();
			if (!open_names->len)
				continue;
			add_to_count(counts, "span", open_names->pdata[open_names->len - 1], 1);
			g_ptr_array_remove_index(open_names, open_names->len - 1);
		}
		if (i >= next_drain) {
			span_log_drain(log);
			next_drain = i + g_rand_int_range(random, 1, TALLY_OWN_RING_ / 2);
		}
	}
	for (size_t i = 0; i < open_names->len; i++)
		add_to_count(counts, "unfinished", open_names->pdata[i], 1);
}

static void each_call_is_read_once(void **state)
{
	for (guint32 seed = 0; seed < 4; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		g_autoptr(GHashTable) counts =
			g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
		SCOPED(reader) reader;
		reader_init(&reader, &tally_chosen1_->own);
		/* What the last round has left open is stale. */
		span_log_adopt(&reader.log, false);
		tally_chosen1_->mode = TALLY_TO_OWN_;
		write_calls(random, &reader.log, counts);

		const struct profile *profile = reader_conclude(&reader);
		table_for_each(id, &profile->tables[PROFILE_SPANS]) {
			const struct timed_span *span = profile_timed_span(profile, id);
			add_to_count(counts, span->flags & SPAN_UNFINISHED ? "unfinished" : "span",
				     span->name, -(int)span->weight);
		}
		table_for_each(id, &profile->tables[PROFILE_MARKS])
			add_to_count(counts, "mark", profile_mark(profile, id)->name, -1);
		GHashTableIter iterator;
		g_hash_table_iter_init(&iterator, counts);
		for (void *key, *count; g_hash_table_iter_next(&iterator, &key, &count);) {
			if (count)
				fail_msg("seed %u: %s is off by %d", seed, (char *)key,
					 GPOINTER_TO_INT(count));
		}
	}
}

struct guarded_log {
	uint8_t before[4096];
	struct tally_log_ log;
	struct tally_record_ ring[TALLY_OWN_RING_];
	uint8_t after[4096];
};

static void fill(GRand *random, void *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		((uint8_t *)bytes)[i] = (uint8_t)g_rand_int(random);
}

/* Numbers and times mostly make sense, or the reader would look no further. */
static void spoil(GRand *random, struct guarded_log *memory)
{
	struct tally_log_ *log = &memory->log;
	fill(random, log, offsetof(struct tally_log_, keys));
	if (g_rand_int_range(random, 0, 4))
		log->head = log->tail + g_rand_int_range(random, 0, 100);
	for (uint64_t position = log->tail; position != log->tail + 100; position++) {
		struct tally_record_ *record = &memory->ring[position % TALLY_OWN_RING_];
		fill(random, record, sizeof(*record));
		record->number = g_rand_int_range(random, 0, 50) ? position + 1 : record->number;
		record->start = g_rand_boolean(random) ? tally_now_() : record->start;
		record->kind %= 4;
		size_t index = g_rand_int_range(random, 0, TALLY_SLOTS_);
		fill(random, &log->keys[index], sizeof(*log->keys));
		fill(random, &log->slots[index], sizeof(*log->slots));
	}
}

static void any_bytes_give_sound_spans(void **state)
{
	uint32_t count = 0;
	for (guint32 seed = 0; seed < 20; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		g_autofree struct guarded_log *memory = g_new0(struct guarded_log, 1);
		memset(memory->before, GUARD, sizeof(memory->before));
		memset(memory->after, GUARD, sizeof(memory->after));
		SCOPED(reader) reader;
		reader_init(&reader, &memory->log);
		spoil(random, memory);
		span_log_drain(&reader.log);

		const struct profile *profile = reader_conclude(&reader);
		table_for_each(id, &profile->tables[PROFILE_SPANS]) {
			const struct timed_span *span = profile_timed_span(profile, id);
			assert_true(span->thread && span->weight && *span->name);
			assert_true(span->start_ns >= 0 && span->duration_ns >= 0);
			count++;
		}
		for (size_t i = 0; i < sizeof(memory->before); i++)
			assert_true(memory->before[i] == GUARD && memory->after[i] == GUARD);
	}
	assert_true(count > 100);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_call_is_read_once),
		cmocka_unit_test(any_bytes_give_sound_spans),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
