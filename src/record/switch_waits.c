#include "record/switch_waits.h"

#include "os/clock.h"
#include "os/proc_files.h"
#include "record/waits.h"
#include "unwind/cursor.h"

#define RING_SIZE (512 << 10)
#define MIN_RING_SIZE (16 << 10)
/* A thread's waits are added up to this, which bounds the file however often it switches. */
#define LEAST_SAMPLE (10 * NS_PER_MS)
#define WAITING_NAME "[waiting]"

struct waiter {
	uint32_t row;
	bool is_preempted;
	int64_t since; /* 0 while it runs */
	struct wait unstored;
};

struct switch_waits {
	struct perf_events events;
	struct recording *recording;
	GHashTable *waiters; /* by tid */
	uint32_t stack;
};

/* It has a frame of its own, so that reports do not list the time as unknown code. */
static uint32_t add_missing_stack(struct recording *recording)
{
	return profile_push(recording->profile,
			    profile_cut_root(recording->profile, CUT_WAIT_WITHOUT_STACK),
			    waits_location(recording, WAITING_NAME));
}

struct switch_waits *switch_waits_new(struct recording *recording)
{
	struct switch_waits *waits = g_new(struct switch_waits, 1);
	*waits = (struct switch_waits){ .recording = recording,
					g_hash_table_new_full(NULL, NULL, NULL, g_free),
					add_missing_stack(recording) };
	perf_events_init(&waits->events, NULL);
	waits->events.attributes.context_switch = 1;
	waits->events.ring_size = RING_SIZE;
	waits->events.min_ring_size = MIN_RING_SIZE;
	return waits;
}

void switch_waits_free(struct switch_waits *waits)
{
	perf_events_deinit(&waits->events);
	g_hash_table_unref(waits->waiters);
	g_free(waits);
}

struct perf_events *switch_waits_events(struct switch_waits *waits)
{
	return &waits->events;
}

static struct waiter *find_waiter(const struct switch_waits *waits, uint32_t tid)
{
	return g_hash_table_lookup(waits->waiters, GUINT_TO_POINTER(tid));
}

static struct waiter *add_waiter(struct switch_waits *waits, uint32_t tid, struct waiter waiter)
{
	g_hash_table_insert(waits->waiters, GUINT_TO_POINTER(tid),
			    g_memdup2(&waiter, sizeof(waiter)));
	return find_waiter(waits, tid);
}

void switch_waits_start(struct switch_waits *waits)
{
	struct tasks *tasks = waits->recording->tasks;
	g_autoptr(GList) tids = tasks_list_threads(tasks);
	for (const GList *link = tids; link; link = link->next) {
		uint32_t tid = GPOINTER_TO_UINT(link->data);
		if (!find_waiter(waits, tid) && proc_files_state(tid) != 'R')
			add_waiter(waits, tid,
				   (struct waiter){ tasks_find(tasks, tid)->row,
						    .since = clock_now() });
	}
}

static void store(struct switch_waits *waits, struct waiter *waiter, int64_t time, int64_t least)
{
	if (waiter->unstored.blocked + waiter->unstored.runnable < least)
		return;
	waits_add_sample(waits->recording,
			 &(struct sample){ recording_time(waits->recording, time), waits->stack,
					   .thread = waiter->row },
			 waiter->unstored);
	waiter->unstored = (struct wait){ 0 };
}

static void account(struct switch_waits *waits, struct waiter *waiter, int64_t time, int64_t least)
{
	if (waiter->since && time > waiter->since) {
		/* A long wait has a sample to itself, so that its length tells its start. */
		if (time - waiter->since >= LEAST_SAMPLE)
			store(waits, waiter, waiter->since, 1);
		*(waiter->is_preempted ? &waiter->unstored.runnable : &waiter->unstored.blocked) +=
			time - waiter->since;
		waiter->since = time;
	}
	store(waits, waiter, time, least);
}

static void apply_switch(struct switch_waits *waits, uint32_t tid, unsigned flags, int64_t time)
{
	const struct live_thread *thread = tasks_find(waits->recording->tasks, tid);
	if (!thread)
		return;
	struct waiter *waiter =
		find_waiter(waits, tid) ?: add_waiter(waits, tid, (struct waiter){ 0 });
	waiter->row = thread->row;
	bool is_leaving = flags & PERF_RECORD_MISC_SWITCH_OUT;
	if (!is_leaving)
		account(waits, waiter, time, LEAST_SAMPLE);
	waiter->since = is_leaving ? time : 0;
	waiter->is_preempted = flags & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
}

void switch_waits_apply(struct switch_waits *waits, const struct perf_ring *ring)
{
	const struct perf_event_header *record = ring->next;
	struct cursor body = cursor_over(record + 1, record->size - sizeof(*record));
	cursor_u32(&body); /* the process */
	if (record->type == PERF_RECORD_SWITCH)
		apply_switch(waits, cursor_u32(&body), record->misc, ring->next_time);
	if (record->type == PERF_RECORD_LOST && ring->events == &waits->events)
		recording_gap_once(
			waits->recording,
			(struct gap){
				.kind = GAP_PARTLY_RECORDED,
				.subject = "Waiting time",
				.reason =
					"the recorder fell behind the switches between threads; as root, the bpf capture adds them up in the kernel",
			});
	if (record->type != PERF_RECORD_FORK && record->type != PERF_RECORD_EXIT)
		return;
	cursor_u32(&body); /* the parent's */
	uint32_t tid = cursor_u32(&body);
	struct waiter *waiter = find_waiter(waits, tid);
	if (waiter && waiter->row)
		account(waits, waiter, ring->next_time, 1);
	g_hash_table_remove(waits->waiters, GUINT_TO_POINTER(tid));
	if (record->type == PERF_RECORD_FORK)
		add_waiter(waits, tid, (struct waiter){ .is_preempted = true, ring->next_time });
}

void switch_waits_sweep(struct switch_waits *waits, int64_t time)
{
	GHashTableIter next;
	g_hash_table_iter_init(&next, waits->waiters);
	for (void *waiter; g_hash_table_iter_next(&next, NULL, &waiter);) {
		if (((struct waiter *)waiter)->row)
			account(waits, waiter, time, 1);
	}
}
