#include "spans/span_batch.h"

#include "os/clock.h"
#include "spans/thinning.h"

#define FLUSH_INTERVAL (200 * NS_PER_MS)
#define THREAD_PATIENCE NS_PER_SECOND
#define FLOOD_PER_SECOND 500000
#define MAX_NAMES 10000
#define MAX_MARKS 100000

void span_batch_init(struct span_batch *batch, struct recording *recording)
{
	*batch = (struct span_batch){
		.recording = recording,
		.waiting = g_array_new(false, false, sizeof(struct raw_span)),
		.names = g_hash_table_new(g_str_hash, g_str_equal),
		.random = g_rand_new_with_seed((uint32_t)clock_now()),
		.allowance = SPAN_BURST,
		.flushed_at = clock_now(),
	};
	thread_index_init(&batch->threads, recording);
}

void span_batch_deinit(struct span_batch *batch)
{
	thread_index_deinit(&batch->threads);
	g_array_unref(batch->waiting);
	g_hash_table_unref(batch->names);
	g_rand_free(batch->random);
}

void span_batch_gap(struct span_batch *batch, uint32_t process, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *reason = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	const char *program = profile_process(batch->recording->profile, process)->name;
	recording_gap_once(batch->recording,
			   (struct gap){ .kind = GAP_PARTLY_RECORDED,
					 .process = process,
					 .subject = process ? program : "The command",
					 .reason = reason });
}

static const char *add_name(struct span_batch *batch, const char *text)
{
	const char *name = profile_string(batch->recording->profile, text);
	g_hash_table_add(batch->names, (char *)name);
	return name;
}

const char *span_batch_name(struct span_batch *batch, const char *text)
{
	static const char other[] = "[other]";
	text = *text ? text : "[unnamed]";
	const char *name = g_hash_table_lookup(batch->names, text);
	if (name || g_hash_table_size(batch->names) < MAX_NAMES)
		return name ?: add_name(batch, text);
	if (!g_hash_table_contains(batch->names, other))
		span_batch_gap(batch, 0, "its spans have over %d names, and the later ones are %s",
			       MAX_NAMES, other);
	return add_name(batch, other);
}

void span_batch_add(struct span_batch *batch, struct raw_span span)
{
	if (span.start >= batch->recording->start)
		g_array_append_val(batch->waiting, span);
}

void span_batch_add_mark(struct span_batch *batch, const char *name, uint32_t pid, uint32_t tid,
			 int64_t time)
{
	struct recording *recording = batch->recording;
	if (time < recording->start)
		return;
	if (profile_count(recording->profile, PROFILE_MARKS) > MAX_MARKS) {
		span_batch_gap(batch, 0, "only its first %d marks are kept", MAX_MARKS);
		return;
	}
	uint32_t thread = thread_index_find(&batch->threads, pid, tid, time)
				  ?: thread_index_find(&batch->threads, pid, pid, time);
	recording_mark_at(recording, name, profile_thread(recording->profile, thread)->process,
			  recording_time(recording, time));
}

/* Leaves those that may yet get a thread. */
static GArray *take_ready(struct span_batch *batch, bool is_last)
{
	GArray *ready = g_array_new(false, false, sizeof(struct timed_span));
	bool may_wait = !is_last && batch->waiting->len < SPAN_BURST;
	size_t left = 0;
	for (size_t i = 0; i < batch->waiting->len; i++) {
		struct raw_span raw = g_array_index(batch->waiting, struct raw_span, i);
		uint32_t thread = thread_index_find(&batch->threads, raw.pid, raw.tid, raw.start);
		if (!thread && may_wait &&
		    batch->flushed_at - raw.start - raw.duration < THREAD_PATIENCE) {
			g_array_index(batch->waiting, struct raw_span, left++) = raw;
			continue;
		}
		struct timed_span span = {
			.name = raw.name,
			.start_ns = raw.start - batch->recording->start,
			.duration_ns = raw.duration,
			.thread = thread
					  ?: thread_index_get(&batch->threads, raw.pid, raw.tid,
							      raw.start),
			.weight = raw.weight,
			.flags = raw.flags,
		};
		g_array_append_val(ready, span);
	}
	g_array_set_size(batch->waiting, left);
	return ready;
}

void span_batch_flush(struct span_batch *batch, bool is_last)
{
	int64_t elapsed = clock_now() - batch->flushed_at;
	if (!is_last && elapsed < FLUSH_INTERVAL && batch->waiting->len < SPAN_BURST)
		return;
	batch->flushed_at += elapsed;
	double seconds = (double)elapsed / (double)NS_PER_SECOND;
	double share = SPANS_PER_SECOND * (is_last ? 1 : seconds);
	batch->allowance = MIN(batch->allowance + share, SPAN_BURST);

	g_autoptr(GArray) ready = take_ready(batch, is_last);
	thinning_apply(ready, (size_t)batch->allowance, batch->random);
	double calls = 0;
	for (size_t i = 0; i < ready->len; i++) {
		struct timed_span span = g_array_index(ready, struct timed_span, i);
		profile_add_span(batch->recording->profile, span);
		calls += span.weight;
	}
	batch->allowance = MAX(batch->allowance - ready->len, 0);
	batch->is_flooded = calls > ready->len && calls > FLOOD_PER_SECOND * seconds;
}
