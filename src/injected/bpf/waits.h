/*
 * Times each wait of a target thread. Its stack is copied when the wait is over, so that only
 * waits that are long enough to matter cost a copy, however frequent the others are. That is
 * decided at the wake-up, in the waker, whose stack is then copied too.
 */
#pragma once

#include "samples.h"

/* A wait of this many periods is never dropped in favour of another. */
#define NOTABLE_PERIODS 8

/* Having one makes a thread a target, also of tracepoints. */
struct waiter {
	unsigned long since; /* 0 while it runs; whoever swaps it accounts for the time after it */
	unsigned long began_at;
	unsigned long woken_at;
	unsigned long charge; /* what the wake-up found the blocked time to count for */
	unsigned int flags;   /* for the wait's samples */
	bool was_swept;
	bool was_woken_early; /* before it had left its CPU */
	/* The last wait that had a wake-up, sampled or not, up to when the thread ran again. */
	unsigned long last_began_at;
	unsigned long last_ended_at;
	long last_call;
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

static __always_inline void begin_wait(struct waiter *waiter, const struct task_struct *task,
				       bool is_runnable)
{
	unsigned long now = bpf_ktime_get_ns();
	waiter->woken_at = is_runnable ? now : 0;
	waiter->flags = is_runnable			       ? SAMPLER_PREEMPTED
			: task->__state & TASK_UNINTERRUPTIBLE ? SAMPLER_UNINTERRUPTIBLE
							       : 0;
	waiter->charge = 0;
	waiter->was_swept = false;
	waiter->began_at = now;
	/* A waker on another CPU may look at once, and must not find the last wait's times. */
	store_release(&waiter->since, now);
}

static __always_inline void add_target(struct task_struct *task, bool is_waiting, bool is_runnable)
{
	struct waiter *waiter =
		bpf_task_storage_get(&waiters, task, 0, BPF_LOCAL_STORAGE_GET_F_CREATE);
	if (waiter && is_waiting)
		begin_wait(waiter, task, is_runnable);
}

static __always_inline struct occasion measure_wait(const struct waiter *waiter,
						    unsigned long since, unsigned long now)
{
	unsigned long woken_at = waiter->woken_at;
	if (!woken_at || woken_at > now)
		woken_at = now;
	unsigned long blocked = woken_at > since ? woken_at - since : 0;
	return (struct occasion){ .source = SAMPLER_WAITS,
				  .flags = SAMPLER_IN_KERNEL | waiter->flags,
				  .amount = blocked,
				  .runnable = now - since - blocked,
				  .length = woken_at - waiter->began_at };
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

/* Runs in the waker, or in an interrupt, where the current thread only happened to be running. */
static __always_inline void note_wake(void *context, struct task_struct *woken)
{
	struct waiter *waiter = waiter_of(woken);
	if (!waiter)
		return;
	if (!load_acquire(&waiter->since)) {
		waiter->was_woken_early = true;
		return;
	}
	if (waiter->woken_at)
		return;
	unsigned long now = bpf_ktime_get_ns(), length = now - waiter->began_at;
	waiter->woken_at = waiter->last_ended_at = now;
	waiter->last_began_at = waiter->began_at;
	waiter->last_call = place_of(woken).call;
	long period = (long)state.wait_period;
	waiter->charge = waiter->was_swept ? length : round_wait(&waiter->blocked, length, period);
	if (!waiter->charge)
		return;

	struct occasion wake = { .source = SAMPLER_WAKES,
				 .flags = SAMPLER_IN_KERNEL,
				 .amount = waiter->charge,
				 .may_be_thinned = waiter->charge < NOTABLE_PERIODS * period,
				 .length = length,
				 .woken = woken };
	struct task_struct *task = bpf_get_current_task_btf();
	const struct waiter *waker = waiter_of(task);
	if (state.is_machine ? !passes_filters(task) : !waker)
		wake.flags |= SAMPLER_OUTSIDE;
	if (task->flags & TASK_IS_KERNEL_THREAD)
		wake.flags |= SAMPLER_KERNEL_THREAD;
	if (waker && waker->last_call == waiter->last_call) {
		wake.waker_blocked_ago = now - waker->last_began_at;
		wake.waker_resumed_ago = now - waker->last_ended_at;
	}
	sample_current(context, &wake);
}

static __always_inline void end_wait(void *context)
{
	struct waiter *waiter = waiter_of(bpf_get_current_task_btf());
	if (!waiter)
		return;
	unsigned long since = __sync_lock_test_and_set(&waiter->since, 0);
	bool was_woken_early = waiter->was_woken_early;
	waiter->was_woken_early = false;
	if (!since)
		return;
	unsigned long now = bpf_ktime_get_ns();
	if (waiter->last_began_at == waiter->began_at)
		waiter->last_ended_at = now;
	if (!waiter->woken_at && was_woken_early)
		waiter->woken_at = waiter->began_at;
	struct occasion wait = measure_wait(waiter, since, now);
	long period = (long)state.wait_period;
	if (!waiter->was_swept) {
		if ((long)wait.amount < period)
			wait.runnable = round_wait(&waiter->runnable, wait.runnable, period);
		wait.amount = waiter->woken_at ? waiter->charge
					       : round_wait(&waiter->blocked, wait.amount, period);
	}
	wait.may_be_thinned =
		!waiter->was_swept && wait.amount + wait.runnable < NOTABLE_PERIODS * period;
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
	struct sampler_sample *sample = reserve_record(sizeof(*sample));
	if (!sample) {
		__sync_val_compare_and_swap(&waiter->since, now, since);
		return;
	}
	waiter->was_swept = true;
	struct user_place user;
	wait.flags |= find_user_place(task, &user);
	read_registers(task, &sample->registers);
	sample->descriptor = descriptor_of(task);
	describe(&sample->head, &wait, task);
	sample->head.kernel_depth = frames_in(
		bpf_get_task_stack(task, sample->kernel_frames, sizeof(sample->kernel_frames), 0));
	bpf_ringbuf_submit(sample, BPF_RB_NO_WAKEUP);
}
