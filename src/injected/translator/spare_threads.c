#include "injected/translator/spare_threads.h"

#include "injected/translator/frames.h"
#include "injected/translator/recorder.h"

#define MAX_SPARES 16
/* Beyond these, to look through an area or to keep its memory costs more than to ask. */
#define MAX_COUNTER_BYTES (1 << 20)
#define MAX_DEPTH 1024
#define MAX_READINGS 4096
/* The log only grows, and translation must never lack room in it. */
#define MAX_LOG_SIZE (COUNT_LOG_SIZE / 4)

/* With the translation lock. */
static struct thread_state *spares[MAX_SPARES];
static size_t spare_count;
static struct reading readings[MAX_READINGS];
static long owner;

void spare_threads_start(void)
{
	spare_count = 0;
	owner = system_call(getpid, 0);
}

/* Processes that share our memory are apart for the recorder. */
static bool is_in_owner(void)
{
	return owner > 0 && system_call(getpid, 0) == owner;
}

/* Returns their number, or 0 if there are too many. */
static size_t gather_readings(const struct thread_state *thread)
{
	size_t count = 0;
	readings[count++] = (struct reading){ AREA_TOTAL_PLACE, thread->area->total };
	for (uint32_t place = AREA_FIRST_COUNTER, end = recorder_counters_end(); place < end;
	     place += sizeof(int64_t)) {
		int64_t value = *thread_counter(thread, place);
		if (likely(!value))
			continue;
		if (count == MAX_READINGS)
			return 0;
		readings[count++] = (struct reading){ place, value };
	}
	return count;
}

static bool log_end(struct thread_state *thread, const char name[THREAD_NAME_SIZE])
{
	if (spare_count == MAX_SPARES || recorder_counters_end() > MAX_COUNTER_BYTES ||
	    recorder.log->size > MAX_LOG_SIZE)
		return false;
	size_t count = gather_readings(thread);
	if (!count)
		return false;
	struct count_thread_record record = { .number = thread->number,
					      .time = system_now(),
					      .reading_count = count };
	memcpy(record.name, name, sizeof(record.name));
	recorder_log(COUNT_RECORD_THREAD_END, &record, sizeof(record), readings,
		     count * sizeof(*readings));
	/* A recorder that meets one of these zeros must also find the record. */
	__atomic_thread_fence(__ATOMIC_RELEASE);
	for (size_t i = 1; i < count; i++)
		*thread_counter(thread, readings[i].place) = 0;
	memset(thread->area, 0, sizeof(*thread->area));
	return true;
}

bool spare_threads_keep(struct thread_state *thread, const char name[THREAD_NAME_SIZE])
{
	if (!thread->number || recorder.event_slots || recorder.settings.reports_ends ||
	    thread->other_area || thread->waiting_parent || thread->area->root[MAX_DEPTH].sp ||
	    !is_in_owner())
		return false;
	frames_suspend(thread);
	translation_lock();
	bool is_kept = log_end(thread, name);
	if (is_kept)
		spares[spare_count++] = thread;
	translation_unlock();
	return is_kept;
}

struct thread_state *spare_threads_take(void)
{
	if (!__atomic_load_n(&spare_count, __ATOMIC_RELAXED) || !is_in_owner())
		return NULL;
	struct thread_state *thread = NULL;
	translation_lock();
	for (size_t i = spare_count; i-- && !thread;) {
		if (!__atomic_load_n(&spares[i]->has_left_stack, __ATOMIC_ACQUIRE))
			continue;
		thread = spares[i];
		spares[i] = spares[--spare_count];
	}
	translation_unlock();
	return thread;
}

void spare_threads_announce(const struct thread_state *thread)
{
	struct count_thread_record record = { .number = thread->number,
					      .time = system_now(),
					      .tid = system_call(gettid, 0) };
	translation_lock();
	recorder_log(COUNT_RECORD_THREAD_START, &record, sizeof(record), NULL, 0);
	translation_unlock();
}

void spare_threads_put_back(struct thread_state *thread)
{
	thread->has_left_stack = true;
	translation_lock();
	if (spare_count < MAX_SPARES)
		spares[spare_count++] = thread;
	translation_unlock();
}
