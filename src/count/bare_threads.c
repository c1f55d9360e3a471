#include "count/bare_threads.h"

#include "count/reading.h"
#include "os/clock.h"

/* For one more thread to leave bare code. One that is stopped does so as soon as it goes on. */
#define PATIENCE NS_PER_SECOND
#define PAUSE_IN_MICROSECONDS 20
/* Where threads queue for a processor, starting is slow. So much longer they then stay counted. */
#define HOLD_FACTOR 20

static void call_to_dispatcher(const struct counted_process *process)
{
	for (size_t i = 0; i < process->threads->len; i++) {
		const struct pool_part *area = &counted_process_thread(process, i)->area;
		if (area->pool)
			pool_part_write(area, &(uint64_t){ 0 }, sizeof(uint64_t),
					offsetof(struct area, limit));
	}
}

/* From the thread at `index` on. */
static size_t first_bare(const struct counted_process *process, size_t index)
{
	for (; index < process->threads->len; index++) {
		const struct pool_part *area = &counted_process_thread(process, index)->area;
		if (area->pool && readings_header(area).runs_bare)
			break;
	}
	return index;
}

/* Returns how long that took. */
static int64_t wait_for_threads(const struct counted_process *process)
{
	int64_t start = clock_now(), now = start, last_progress = start;
	for (size_t index = 0, next; now - last_progress < PATIENCE; index = next) {
		next = first_bare(process, index);
		if (next == process->threads->len)
			break;
		g_usleep(PAUSE_IN_MICROSECONDS);
		now = clock_now();
		last_progress = next == index ? last_progress : now;
	}
	return now - start;
}

void bare_threads_update(struct counted_process *process)
{
	uint32_t *may_run_bare = &process->log->shared->may_run_bare;
	bool is_due = !process->is_counting && clock_now() >= process->bare_from;
	if (!counted_process_owns_log(process) || is_due == (*may_run_bare != 0))
		return;
	__atomic_store_n(may_run_bare, is_due, __ATOMIC_SEQ_CST);
	/* A thread that has not told of its start by now will see the change. */
	counted_process_read_log(process);
	call_to_dispatcher(process);
	if (is_due)
		return;
	int64_t wait = wait_for_threads(process);
	process->bare_from = clock_now() + (wait < PATIENCE ? HOLD_FACTOR * wait : 0);
}
