#include "record/polled_thread.h"

#include "os/clock.h"

/* An interval of more periods means that the recorder was held up. */
#define MAX_USUAL_PERIODS 8
/* Waits that add up to more intervals cannot all have fallen between the looks by chance. */
#define MAX_MISSED_INTERVALS 8

static bool is_blocked(const struct look *look)
{
	return look->result == LOOK_NEW_WAIT || look->result == LOOK_SAME_WAIT;
}

static void begin_wait(struct polled_thread *thread, const struct look *look, int64_t interval)
{
	thread->is_waiting = true;
	thread->waits_since = look->time;
	thread->wait = (struct seen_wait){ .place = look->place,
					   .end = look->time,
					   .weight = interval / 2 };
}

static void set_anchor(struct polled_thread *thread, const struct look *look)
{
	thread->has_anchor = look->counts.runs;
	thread->anchor = *look;
	thread->estimate = thread->room = thread->longest_interval = 0;
}

struct look polled_thread_guess_birth(const struct look *first, int64_t time)
{
	int64_t latest = first->time - first->counts.cpu_time - first->counts.delay;
	return (struct look){ .time = MIN((time + latest) / 2, latest) };
}

void polled_thread_begin(struct polled_thread *thread, const struct look *first,
			 const struct look *origin)
{
	thread->stored_at = first->time;
	if (origin) {
		thread->previous = *origin;
		set_anchor(thread, origin);
		thread->has_anchor = true;
		polled_thread_apply(thread, first, first->time - thread->previous.time);
		return;
	}
	thread->previous = *first;
	if (is_blocked(first)) {
		set_anchor(thread, first);
		begin_wait(thread, first, 0);
	}
}

static void add_estimate(struct polled_thread *thread, int64_t time)
{
	thread->shares.unstored += time;
	thread->estimate += time;
}

static void end_wait(struct polled_thread *thread, int64_t interval)
{
	thread->is_waiting = false;
	thread->wait.weight += interval / 2;
	thread->wait.weight_after = interval / 2;
	wait_shares_add_seen(&thread->shares, &thread->wait);
	add_estimate(thread, interval / 2);
}

static void continue_wait(struct polled_thread *thread, const struct look *look)
{
	int64_t interval = look->time - thread->wait.end;
	thread->wait.end = look->time;
	thread->wait.known += interval;
	thread->wait.length += interval;
	thread->wait.is_bounded = true;
	thread->shares.unstored += interval;
	thread->anchor.time = look->time;
}

/* The delay counts as waiting at once, and the time blocked only when it can be told exactly. */
static void add_delay(struct polled_thread *thread, const struct look *look, bool follows_seen)
{
	const struct look *previous = &thread->previous;
	struct wait_delay delay = { .end = look->time,
				    .interval = look->time - previous->time,
				    .length = look->counts.delay - previous->counts.delay,
				    .runs = look->counts.runs - previous->counts.runs,
				    .follows_seen = follows_seen };
	if (delay.length <= 0)
		return;
	thread->shares.unstored += delay.length;
	/* Looks took the time since its wake-up for more of the wait, which thus has it already. */
	if (follows_seen && delay.length > delay.interval)
		add_estimate(thread, delay.interval / 2 - delay.length);
	wait_shares_add_delay(&thread->shares, &delay);
}

/* The scheduler counts the time that the host of a virtual machine withholds a CPU as nothing. */
static void replace_estimate(struct polled_thread *thread, const struct look *look,
			     int64_t interval)
{
	const struct look *anchor = &thread->anchor;
	int64_t blocked = look->time - anchor->time -
			  (look->counts.cpu_time - anchor->counts.cpu_time) -
			  (look->counts.delay - anchor->counts.delay);
	int64_t other_waits =
		CLAMP(look->counts.runs - anchor->counts.runs - 1, 0, MAX_MISSED_INTERVALS);
	int64_t possible = thread->room + interval + other_waits * thread->longest_interval;
	thread->shares.unstored += MIN(blocked, possible) - thread->estimate;
	wait_shares_add_preemption(&thread->shares, look->time, blocked - possible);
}

void polled_thread_apply(struct polled_thread *thread, const struct look *look, int64_t period)
{
	if (look->result == LOOK_SAME_WAIT && thread->is_waiting) {
		continue_wait(thread, look);
		thread->previous = *look;
		return;
	}
	int64_t interval = look->time - thread->previous.time;
	bool has_counts = look->counts.runs && look->result != LOOK_GONE;
	bool may_have_waited_unseen =
		!has_counts || look->counts.runs - thread->previous.counts.runs > 1;
	int64_t covered =
		may_have_waited_unseen ? MIN(interval, MAX_USUAL_PERIODS * period) : interval;
	thread->shares.has_missed_looks |= covered < interval;
	thread->longest_interval = MAX(thread->longest_interval, interval);
	bool was_waiting = thread->is_waiting;
	if (was_waiting) {
		thread->room = interval;
		end_wait(thread, covered);
	}
	if (has_counts)
		add_delay(thread, look, was_waiting);
	if (is_blocked(look)) {
		if (thread->has_anchor && has_counts)
			replace_estimate(thread, look, interval);
		else
			thread->shares.unstored += covered / 2;
		set_anchor(thread, look);
		begin_wait(thread, look, covered);
	}
	thread->previous = *look;
}

void polled_thread_store(struct polled_thread *thread, bool is_last)
{
	/* How much of a wait came after its wake-up is known only once the thread has run. */
	if (!is_last && thread->is_waiting && watched_thread_is_woken(&thread->watched))
		return;
	if (thread->is_waiting) {
		wait_shares_add_seen(&thread->shares, &thread->wait);
		thread->wait.known = thread->wait.weight = 0;
	}
	thread->stored_at = thread->previous.time;
	wait_shares_store(&thread->shares, thread->stored_at, is_last);
}
