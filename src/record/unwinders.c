#include "record/unwinders.h"

#define CPUS_PER_THREAD 8
#define MAX_THREADS 64
/* Fewer samples are not worth waking the others for. */
#define MIN_SAMPLES_PER_THREAD 4

struct share {
	size_t first;
	size_t end;
	GArray *pieces;
	GArray *locations;
};

struct unwinders {
	struct recording *recording;
	const struct capture_bpf *capture;
	GThreadPool *pool;
	GAsyncQueue *finished;
	size_t share_count;
	struct share shares[MAX_THREADS];
	GArray *positions;
	GArray *walks;
	size_t next;
};

static void work(void *item, void *context)
{
	struct unwinders *unwinders = context;
	struct share *share = item;
	g_array_set_size(share->locations, 0);
	for (size_t i = share->first; i < share->end; i++) {
		struct captured_sample sample;
		capture_bpf_parse_at(unwinders->capture,
				     g_array_index(unwinders->positions, uint64_t, i),
				     share->pieces, &sample);
		g_array_index(unwinders->walks, struct early_walk, i) =
			user_frames_find_early(unwinders->recording, &sample, share->locations);
	}
	g_async_queue_push(unwinders->finished, share);
}

struct unwinders *unwinders_new(struct recording *recording, const struct capture_bpf *capture)
{
	size_t count = g_ascii_strtoull(g_getenv("TALLY_UNWINDERS") ?: "", NULL, 10)
			       ?: (g_get_num_processors() - 1) / CPUS_PER_THREAD + 1;
	if (count < 2)
		return NULL;
	struct unwinders *unwinders = g_new(struct unwinders, 1);
	*unwinders = (struct unwinders){ recording,
					 capture,
					 .finished = g_async_queue_new(),
					 MIN(count, MAX_THREADS),
					 .positions = g_array_new(false, false, sizeof(uint64_t)),
					 g_array_new(false, false, sizeof(struct early_walk)) };
	for (size_t i = 0; i < unwinders->share_count; i++)
		unwinders->shares[i] =
			(struct share){ .pieces = g_array_new(false, false,
							      sizeof(struct stack_piece)),
					g_array_new(false, false, sizeof(uint32_t)) };
	g_autoptr(GError) error = NULL;
	unwinders->pool =
		g_thread_pool_new(work, unwinders, (int)unwinders->share_count - 1, true, &error);
	if (!error)
		return unwinders;
	unwinders_free(unwinders);
	return NULL;
}

void unwinders_free(struct unwinders *unwinders)
{
	g_thread_pool_free(unwinders->pool, false, true);
	for (size_t i = 0; i < unwinders->share_count; i++) {
		g_array_unref(unwinders->shares[i].pieces);
		g_array_unref(unwinders->shares[i].locations);
	}
	g_async_queue_unref(unwinders->finished);
	g_array_unref(unwinders->positions);
	g_array_unref(unwinders->walks);
	g_free(unwinders);
}

static void work_ahead(struct unwinders *unwinders)
{
	capture_bpf_look_ahead(unwinders->capture, unwinders->positions);
	size_t total = unwinders->positions->len,
	       count = MIN(total / MIN_SAMPLES_PER_THREAD, unwinders->share_count);
	g_array_set_size(unwinders->walks, count > 1 ? total : 0);
	unwinders->next = 0;
	if (count < 2)
		return;
	for (size_t i = 0; i < count; i++) {
		unwinders->shares[i].first = total * i / count;
		unwinders->shares[i].end = total * (i + 1) / count;
		if (i)
			g_thread_pool_push(unwinders->pool, &unwinders->shares[i], NULL);
	}
	work(unwinders->shares, unwinders);
	while (count--)
		g_async_queue_pop(unwinders->finished);
}

const struct early_walk *unwinders_take(struct unwinders *unwinders)
{
	if (unwinders->next >= unwinders->positions->len)
		work_ahead(unwinders);
	size_t index = unwinders->next++;
	return index < unwinders->walks->len
		       ? &g_array_index(unwinders->walks, struct early_walk, index)
		       : NULL;
}
