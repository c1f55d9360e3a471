#include "record/switch_waits.h"

#include "os/clock.h"
#include "record/kernel_time.h"
#include "record/look_timer.h"
#include "record/wait_looks.h"
#include "unwind/cursor.h"

#define RING_SIZE (512 << 10)
#define MIN_RING_SIZE (16 << 10)
/* A wait of this many periods is missed only if the recorder is held up. No other stands for it. */
#define MAX_MISSED_PERIODS 8
#define REMEMBERED_STOPS 8

struct waiter {
	struct watched_thread watched;
	struct wait_shares shares;
	struct kernel_time kernel;
	bool needs_look;
	bool has_new_look; /* that the records have yet to catch up with */
	int64_t interval;  /* before that look */

	/* The wait that is under way. */
	int64_t since; /* 0 while it runs */
	int64_t counted_until;
	bool is_preempted;
	bool is_seen;
	struct wait_place place;
	int64_t interval_when_seen;

	/* The scheduler's delay, less the preemptions, is the time from wake-ups to running. */
	bool knows_delay;
	int64_t explained_delay;
	int64_t wake_count; /* since the last look */
	bool has_woken_from_seen;
};

struct own_stop {
	uint32_t pid;
	int64_t start;
	int64_t end;
};

struct switch_waits {
	struct perf_events events;
	struct recording *recording;
	struct sampled_event *clock; /* NULL unless it cannot sample the kernel */
	struct look_timer timer;
	struct wait_looks *looks;
	struct preemptions *preemptions;
	GHashTable *waiters; /* by tid */
	struct own_stop stops[REMEMBERED_STOPS];
	size_t stop_count;
	int64_t started_at; /* 0 until then */
	int64_t looked_at;
	int64_t swept_at;
};

static void free_waiter(void *pointer)
{
	struct waiter *waiter = pointer;
	watched_thread_deinit(&waiter->watched);
	wait_shares_deinit(&waiter->shares);
	g_free(waiter);
}

struct switch_waits *switch_waits_new(struct recording *recording, int64_t period,
				      struct sampled_event *clock)
{
	struct switch_waits *waits = g_new(struct switch_waits, 1);
	*waits = (struct switch_waits){
		.recording = recording,
		.clock = kernel_time_is_hidden(clock) ? clock : NULL,
		.looks = wait_looks_new(recording, false),
		.preemptions = preemptions_new(recording),
		.waiters = g_hash_table_new_full(NULL, NULL, NULL, free_waiter),
	};
	look_timer_init(&waits->timer, period);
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
	look_timer_deinit(&waits->timer);
	preemptions_free(waits->preemptions);
	wait_looks_free(waits->looks);
	g_free(waits);
}

struct perf_events *switch_waits_events(struct switch_waits *waits)
{
	return &waits->events;
}

int switch_waits_fd(const struct switch_waits *waits)
{
	return waits->timer.fd;
}

static struct waiter *find_waiter(const struct switch_waits *waits, uint32_t tid)
{
	return g_hash_table_lookup(waits->waiters, GUINT_TO_POINTER(tid));
}

static struct waiter *add_waiter(struct switch_waits *waits, uint32_t pid, uint32_t tid)
{
	struct waiter *waiter = g_new0(struct waiter, 1);
	watched_thread_init(&waiter->watched, pid, tid);
	wait_shares_init(&waiter->shares, waits->recording, waits->preemptions, 0);
	g_hash_table_insert(waits->waiters, GUINT_TO_POINTER(tid), waiter);
	return waiter;
}

static void begin_wait(struct waiter *waiter, int64_t time, bool is_preempted)
{
	waiter->since = waiter->counted_until = time;
	waiter->is_preempted = is_preempted;
	waiter->is_seen = false;
	waiter->needs_look |= !is_preempted;
}

static void look(struct switch_waits *waits, struct waiter *waiter, int64_t interval)
{
	const struct live_thread *thread =
		tasks_find(waits->recording->tasks, waiter->watched.files.tid);
	if (!thread)
		return;
	wait_looks_take(waits->looks, thread->process, &waiter->watched);
	waiter->needs_look = false;
	waiter->has_new_look = true;
	waiter->interval = interval;
}

static void take_delay(struct waiter *waiter, const struct look *look)
{
	int64_t length = look->counts.delay - waiter->explained_delay;
	if (waiter->knows_delay && (length <= 0 || !waiter->wake_count))
		return;
	if (waiter->knows_delay)
		wait_shares_add_delay(
			&waiter->shares,
			&(struct wait_delay){ .end = look->time,
					      .interval = waiter->interval,
					      .length = length,
					      .runs = waiter->wake_count,
					      .follows_seen = waiter->has_woken_from_seen });
	waiter->knows_delay = true;
	waiter->explained_delay = look->counts.delay;
}

/* A look belongs to the wait that the records show at its time. */
static void catch_up_with_look(struct waiter *waiter, int64_t time)
{
	const struct look *look = &waiter->watched.last;
	if (!waiter->has_new_look || look->time > time)
		return;
	waiter->has_new_look = false;
	if (look->counts.runs)
		take_delay(waiter, look);
	waiter->wake_count = 0;
	waiter->has_woken_from_seen = false;
	if (!waiter->since || waiter->is_preempted || waiter->is_seen)
		return;
	waiter->is_seen = look->result == LOOK_NEW_WAIT || look->result == LOOK_SAME_WAIT;
	waiter->needs_look |= look->result == LOOK_RUNNING;
	waiter->place = look->place;
	waiter->interval_when_seen = waiter->interval;
}

void switch_waits_note_stop(struct switch_waits *waits, pid_t pid)
{
	if (pid)
		waits->stops[++waits->stop_count % REMEMBERED_STOPS] =
			(struct own_stop){ .pid = pid, .start = clock_now(), .end = INT64_MAX };
	else
		waits->stops[waits->stop_count % REMEMBERED_STOPS].end = clock_now();
}

static bool was_stopped_by_us(const struct switch_waits *waits, const struct waiter *waiter)
{
	for (const struct own_stop *stop = waits->stops; stop < waits->stops + REMEMBERED_STOPS;
	     stop++) {
		if (stop->pid == waiter->watched.files.pid && stop->start <= waiter->since &&
		    waiter->since < stop->end)
			return true;
	}
	return false;
}

static int64_t longest_missed(const struct switch_waits *waits)
{
	return MAX_MISSED_PERIODS * waits->timer.period;
}

/* A wait that is shorter than the interval before a look is seen with a chance of their ratio. */
static void count_blocked(const struct switch_waits *waits, struct waiter *waiter, int64_t time,
			  bool has_ended)
{
	struct seen_wait wait = { .end = time,
				  .known = time - waiter->counted_until,
				  .length = time - waiter->since };
	waiter->shares.unstored += wait.known;
	if (waiter->is_seen) {
		wait.place = waiter->place;
		int64_t interval = MIN(waiter->interval_when_seen, longest_missed(waits));
		wait.weight = has_ended ? MAX(interval - wait.length, 0) : 0;
	} else if (was_stopped_by_us(waits, waiter)) {
		wait.place = wait_looks_own_place(waits->recording, 0);
	}
	if (waiter->is_seen || wait.place.stack || wait.length > longest_missed(waits))
		wait_shares_add_seen(&waiter->shares, &wait);
}

static void count_wait(const struct switch_waits *waits, struct waiter *waiter, int64_t time,
		       bool has_ended)
{
	if (!waiter->since || time <= waiter->counted_until)
		return;
	if (waiter->is_preempted)
		wait_shares_add_preemption(&waiter->shares, time, time - waiter->counted_until);
	else
		count_blocked(waits, waiter, time, has_ended);
	waiter->counted_until = time;
}

static void end_wait(const struct switch_waits *waits, struct waiter *waiter, int64_t time)
{
	count_wait(waits, waiter, time, true);
	if (waiter->since && waiter->is_preempted) {
		waiter->explained_delay += time - waiter->since;
	} else if (waiter->since) {
		if (!waiter->wake_count++)
			waiter->has_woken_from_seen = waiter->is_seen;
		waiter->needs_look = true;
	}
	waiter->since = 0;
}

static void count_running(const struct switch_waits *waits, struct waiter *waiter, int64_t time)
{
	if (waits->clock)
		kernel_time_count(&waiter->kernel, waits->recording, waits->clock,
				  waiter->watched.files.tid, time);
}

void switch_waits_note_sample(struct switch_waits *waits, const struct live_thread *thread,
			      int64_t time)
{
	if (!waits->clock || !waits->started_at || time < waits->started_at)
		return;
	struct waiter *waiter = find_waiter(waits, thread->tid)
					?: add_waiter(waits, thread->process->pid, thread->tid);
	if (waiter->kernel.counted_until)
		waiter->kernel.unsampled -= (int64_t)waits->clock->period;
	else if (!waiter->since)
		waiter->kernel.counted_until = time;
}

/* An exec gives the thread another row. */
static void set_row(struct waiter *waiter, uint32_t row, int64_t time)
{
	if (waiter->shares.thread && waiter->shares.thread != row)
		wait_shares_store(&waiter->shares, time, true);
	waiter->shares.thread = row;
}

static void apply_switch(struct switch_waits *waits, uint32_t tid, unsigned flags, int64_t time)
{
	const struct live_thread *thread = tasks_find(waits->recording->tasks, tid);
	if (!thread)
		return;
	struct waiter *waiter =
		find_waiter(waits, tid) ?: add_waiter(waits, thread->process->pid, tid);
	set_row(waiter, thread->row, time);
	catch_up_with_look(waiter, time);
	count_running(waits, waiter, time);
	waiter->kernel.counted_until = flags & PERF_RECORD_MISC_SWITCH_OUT ? 0 : time;
	if (flags & PERF_RECORD_MISC_SWITCH_OUT)
		begin_wait(waiter, time, flags & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT);
	else
		end_wait(waits, waiter, time);
}

static void apply_life(struct switch_waits *waits, uint32_t pid, uint32_t tid, bool is_birth,
		       int64_t time)
{
	struct waiter *waiter = find_waiter(waits, tid);
	if (waiter && waiter->shares.thread) {
		catch_up_with_look(waiter, time);
		count_running(waits, waiter, time);
		count_wait(waits, waiter, time, true);
		wait_shares_store(&waiter->shares, time, true);
	}
	g_hash_table_remove(waits->waiters, GUINT_TO_POINTER(tid));
	if (!is_birth)
		return;
	waiter = add_waiter(waits, pid, tid);
	waiter->knows_delay = true;
	begin_wait(waiter, time, true);
}

void switch_waits_apply(struct switch_waits *waits, const struct perf_ring *ring)
{
	/* Attaching stops the threads of Python, which is no part of the recording. */
	if (!waits->started_at || ring->next_time < waits->started_at)
		return;
	const struct perf_event_header *record = ring->next;
	struct cursor body = cursor_over(record + 1, record->size - sizeof(*record));
	uint32_t pid = cursor_u32(&body);
	if (record->type == PERF_RECORD_SWITCH)
		apply_switch(waits, cursor_u32(&body), record->misc, ring->next_time);
	/* Without some samples or switches, the time in the kernel can no longer be told. */
	if (record->type == PERF_RECORD_LOST || record->type == PERF_RECORD_THROTTLE)
		waits->clock = NULL;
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
	apply_life(waits, pid, cursor_u32(&body), record->type == PERF_RECORD_FORK,
		   ring->next_time);
}

void switch_waits_start(struct switch_waits *waits)
{
	struct tasks *tasks = waits->recording->tasks;
	waits->started_at = waits->looked_at = clock_now();
	g_autoptr(GList) tids = tasks_list_threads(tasks);
	for (const GList *link = tids; link; link = link->next) {
		const struct live_thread *thread = tasks_find(tasks, GPOINTER_TO_UINT(link->data));
		struct waiter *waiter = add_waiter(waits, thread->process->pid, thread->tid);
		waiter->shares.thread = thread->row;
		char state = thread_files_read_state(&waiter->watched.files);
		if (state && state != 'R')
			begin_wait(waiter, clock_now(), false);
	}
}

void switch_waits_tick(struct switch_waits *waits, int64_t time)
{
	if (!look_timer_is_due(&waits->timer))
		return;
	look_timer_begin_round(&waits->timer);
	GHashTableIter next;
	g_hash_table_iter_init(&next, waits->waiters);
	for (void *pointer; g_hash_table_iter_next(&next, NULL, &pointer);) {
		struct waiter *waiter = pointer;
		catch_up_with_look(waiter, time);
		if (waiter->needs_look && !waiter->has_new_look)
			look(waits, waiter, time - waits->looked_at);
		count_running(waits, waiter, time);
	}
	waits->looked_at = time;
	preemptions_tick(waits->preemptions);
	look_timer_end_round(&waits->timer);
}

/* How much of a wait came after its wake-up is known only once the thread has run. */
static bool is_too_early_to_store(struct waiter *waiter)
{
	return waiter->has_woken_from_seen ||
	       (waiter->since && !waiter->is_preempted && waiter->is_seen &&
		watched_thread_is_woken(&waiter->watched));
}

static void sweep(struct switch_waits *waits, int64_t time, bool is_last)
{
	waits->swept_at = time;
	GHashTableIter next;
	g_hash_table_iter_init(&next, waits->waiters);
	for (void *pointer; g_hash_table_iter_next(&next, NULL, &pointer);) {
		struct waiter *waiter = pointer;
		catch_up_with_look(waiter, is_last ? INT64_MAX : time);
		if (!waiter->shares.thread || (!is_last && is_too_early_to_store(waiter)))
			continue;
		if (is_last || waiter->is_preempted || waiter->is_seen)
			count_wait(waits, waiter, time, false);
		wait_shares_store(&waiter->shares, time, is_last);
	}
}

void switch_waits_sweep(struct switch_waits *waits, int64_t time)
{
	sweep(waits, time, false);
}

void switch_waits_stop(struct switch_waits *waits)
{
	sweep(waits, waits->swept_at, true);
	preemptions_store_all(waits->preemptions);
}
