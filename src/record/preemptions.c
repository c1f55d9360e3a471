#include "record/preemptions.h"

#include "os/clock.h"
#include "record/waits.h"

/* These are in microseconds, as the times of samples are. */
#define HOLD_TIME 250000
#define STORE_INTERVAL 100000
#define MAX_DISTANCE 100000 /* from a wait to the sample that lends it its stack */

struct held_wait {
	int64_t time;
	int64_t length; /* in nanoseconds */
};

struct held_thread {
	GArray *waits;	 /* in order */
	GArray *samples; /* in order */
};

struct preemptions {
	struct recording *recording;
	GHashTable *threads; /* by row */
	int64_t stored_at;
};

static void free_thread(void *pointer)
{
	struct held_thread *thread = pointer;
	g_array_unref(thread->waits);
	g_array_unref(thread->samples);
	g_free(thread);
}

static struct held_thread *get_thread(struct preemptions *preemptions, uint32_t row)
{
	struct held_thread *thread =
		g_hash_table_lookup(preemptions->threads, GUINT_TO_POINTER(row));
	if (thread)
		return thread;
	thread = g_new(struct held_thread, 1);
	*thread = (struct held_thread){
		.waits = g_array_new(false, false, sizeof(struct held_wait)),
		.samples = g_array_new(false, false, sizeof(struct sample)),
	};
	g_hash_table_insert(preemptions->threads, GUINT_TO_POINTER(row), thread);
	return thread;
}

static void note_sample(void *preemptions, const struct sample *sample)
{
	/* One without a CPU was worked out afterwards, and has no real stack. */
	if (sample->cpu != SAMPLE_NO_CPU)
		g_array_append_vals(get_thread(preemptions, sample->thread)->samples, sample, 1);
}

struct preemptions *preemptions_new(struct recording *recording)
{
	struct preemptions *preemptions = g_new(struct preemptions, 1);
	*preemptions = (struct preemptions){
		.recording = recording,
		.threads = g_hash_table_new_full(NULL, NULL, NULL, free_thread),
	};
	recording->on_cpu_sample = note_sample;
	recording->cpu_sample_listener = preemptions;
	return preemptions;
}

void preemptions_free(struct preemptions *preemptions)
{
	preemptions->recording->on_cpu_sample = NULL;
	g_hash_table_unref(preemptions->threads);
	g_free(preemptions);
}

void preemptions_add(struct preemptions *preemptions, uint32_t thread, int64_t end, int64_t length)
{
	struct held_wait wait = { .time = recording_time(preemptions->recording, end),
				  .length = length };
	g_array_append_val(get_thread(preemptions, thread)->waits, wait);
}

static const struct sample *sample_at(const struct held_thread *thread, size_t index)
{
	return &g_array_index(thread->samples, struct sample, index);
}

static int64_t distance(const struct held_wait *wait, const struct sample *sample)
{
	return MAX(sample->time - wait->time, wait->time - wait->length / NS_PER_US - sample->time);
}

/* The search goes on from `*index`. Gives 0 if no sample is near. */
static uint32_t find_stack(const struct held_thread *thread, const struct held_wait *wait,
			   size_t *index)
{
	if (!thread->samples->len)
		return 0;
	while (*index + 1 < thread->samples->len &&
	       distance(wait, sample_at(thread, *index + 1)) <=
		       distance(wait, sample_at(thread, *index)))
		++*index;
	const struct sample *nearest = sample_at(thread, *index);
	return distance(wait, nearest) <= MAX_DISTANCE ? nearest->stack : 0;
}

static void store_thread(struct recording *recording, uint32_t row, struct held_thread *thread,
			 int64_t until)
{
	size_t count = 0, nearest = 0;
	for (; count < thread->waits->len; count++) {
		const struct held_wait *wait =
			&g_array_index(thread->waits, struct held_wait, count);
		if (wait->time > until)
			break;
		struct sample sample = {
			.time = wait->time,
			.stack =
				waits_push_cpu_frame(recording, find_stack(thread, wait, &nearest)),
			.thread = row,
		};
		waits_add_sample(recording, &sample, (struct wait){ .runnable = wait->length });
	}
	g_array_remove_range(thread->waits, 0, count);
	count = 0;
	while (count < thread->samples->len &&
	       sample_at(thread, count)->time < until - MAX_DISTANCE)
		count++;
	g_array_remove_range(thread->samples, 0, count);
}

static void store(struct preemptions *preemptions, int64_t until)
{
	GHashTableIter next;
	g_hash_table_iter_init(&next, preemptions->threads);
	for (void *row, *pointer; g_hash_table_iter_next(&next, &row, &pointer);) {
		struct held_thread *thread = pointer;
		store_thread(preemptions->recording, GPOINTER_TO_UINT(row), thread, until);
		if (!thread->waits->len && !thread->samples->len)
			g_hash_table_iter_remove(&next);
	}
}

void preemptions_tick(struct preemptions *preemptions)
{
	int64_t now = recording_time(preemptions->recording, clock_now());
	if (now - preemptions->stored_at < STORE_INTERVAL)
		return;
	preemptions->stored_at = now;
	store(preemptions, now - HOLD_TIME);
}

void preemptions_store_all(struct preemptions *preemptions)
{
	store(preemptions, INT64_MAX);
}
