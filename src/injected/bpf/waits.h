/*
 * Times each wait of a target thread. Its stack is copied when the wait is over, so that only
 * waits that are long enough to matter cost a copy, however frequent the others are.
 */
#pragma once

#include "samples_x86_64.h"

/* A wait of this many periods is never dropped in favour of another. */
#define NOTABLE_PERIODS 8

/* Having one makes a thread a target, also of tracepoints. */
struct waiter {
	unsigned long since; /* 0 while it runs; whoever swaps it accounts for the time after it */
	unsigned long woken_at;
	unsigned long was_swept;
	/* Of short waits, until they add up to a sample. */
	long blocked;
	long runnable;
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct waiter);
} waiters SEC(".maps");

static __always_inline struct waiter *waiter_of(struct task_struct *task)
{
	return bpf_task_storage_get(&waiters, task, 0, 0);
}

static __always_inline void begin_wait(struct waiter *waiter, bool is_runnable)
{
	unsigned long now = bpf_ktime_get_ns();
	waiter->woken_at = is_runnable ? now : 0;
	waiter->was_swept = false;
	waiter->since = now;
}

static __always_inline void add_target(struct task_struct *task, bool is_waiting, bool is_runnable)
{
	struct waiter *waiter =
		bpf_task_storage_get(&waiters, task, 0, BPF_LOCAL_STORAGE_GET_F_CREATE);
	if (waiter && is_waiting)
		begin_wait(waiter, is_runnable);
}

static __always_inline struct occasion measure_wait(const struct waiter *waiter,
						    unsigned long since, unsigned long now)
{
	unsigned long woken_at = waiter->woken_at;
	if (!woken_at || woken_at > now)
		woken_at = now;
	if (woken_at < since)
		woken_at = since;
	return (struct occasion){ SAMPLER_WAITS, SAMPLER_IN_KERNEL, woken_at - since,
				  .runnable = now - woken_at };
}

/* Takes a whole period out of the sum once that is half full, which is right on average. */
static __always_inline unsigned long round_wait(long *sum, unsigned long time, long period)
{
	if ((long)time >= period)
		return time;
	*sum += (long)time;
	if (!time || *sum < period >> 1)
		return 0;
	*sum -= period;
	return period;
}

static __always_inline void end_wait(void *context)
{
	struct waiter *waiter = waiter_of(bpf_get_current_task_btf());
	unsigned long since = waiter ? __sync_lock_test_and_set(&waiter->since, 0) : 0;
	if (!since)
		return;
	struct occasion wait = measure_wait(waiter, since, bpf_ktime_get_ns());
	long period = (long)state.wait_period;
	if (wait.amount + wait.runnable < period) {
		wait.amount = round_wait(&waiter->blocked, wait.amount, period);
		wait.runnable = round_wait(&waiter->runnable, wait.runnable, period);
	}
	wait.may_be_thinned = wait.amount + wait.runnable < NOTABLE_PERIODS * period;
	if (wait.amount || wait.runnable)
		sample_current(context, &wait);
}

/* The user stack of another thread is out of reach here. It stands still, so the recorder reads it.
 */
static __always_inline void report_open_wait(struct task_struct *task, struct waiter *waiter)
{
	unsigned long since = waiter->since, now = bpf_ktime_get_ns();
	if (!since || since + state.min_open_wait > now ||
	    __sync_val_compare_and_swap(&waiter->since, since, now) != since)
		return;
	struct occasion wait = measure_wait(waiter, since, now);
	wait.flags |= SAMPLER_STILL_WAITING;
	if (waiter->was_swept) {
		struct sampler_head head;
		wait.flags |= SAMPLER_SAME_WAIT;
		describe(&head, &wait, task);
		if (bpf_ringbuf_output(&ring, &head, sizeof(head), BPF_RB_NO_WAKEUP))
			__sync_fetch_and_add(&state.lost, 1);
		return;
	}
	struct sampler_sample *sample = bpf_ringbuf_reserve(&ring, sizeof(*sample), 0);
	if (!sample) {
		__sync_val_compare_and_swap(&waiter->since, now, since);
		return;
	}
	waiter->was_swept = true;
	wait.flags |= read_user_state(task, &sample->registers);
	sample->thread_pointer = task->thread.fsbase;
	describe(&sample->head, &wait, task);
	sample->head.kernel_depth = frames_in(
		bpf_get_task_stack(task, sample->kernel_frames, sizeof(sample->kernel_frames), 0));
	bpf_ringbuf_submit(sample, BPF_RB_NO_WAKEUP);
}
