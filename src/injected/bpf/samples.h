/* Puts one sample into the ring. */
#pragma once

#include "arguments.h"
#include "filters.h"
#include "pacing.h"
#include "python.h"

#define PAGE_BUDGET_UNDER_PRESSURE 4

struct occasion {
	unsigned int source;
	unsigned int flags;
	unsigned long amount;
	unsigned long runnable;
	unsigned long leaf;
	bool may_be_thinned;
	unsigned int left_out; /* how many more it stands for */
	unsigned long length;
	struct task_struct *woken; /* or NULL */
	unsigned long waker_blocked_ago, waker_resumed_ago;
};

/* While the reader lags, fewer whole stacks are worth more than many cut ones. */
static __always_inline unsigned long page_budget(unsigned long sixteenths)
{
	if (sixteenths < 4)
		return state.page_budget;
	return sixteenths < 7 ? PAGE_BUDGET_UNDER_PRESSURE << (7 - sixteenths)
			      : PAGE_BUDGET_UNDER_PRESSURE;
}

/* One in this many is taken: of huge stacks, and of events that come faster than they are read. */
__noinline unsigned int choose_weight(unsigned long pages, unsigned long used)
{
	unsigned long sixteenths = used * 16 / state.ring_size;
	unsigned long budget = page_budget(sixteenths);
	unsigned int weight = pages > budget ? (pages + budget - 1) / budget : 1;
	return state.thins_floods && sixteenths > 8 ? weight << 2 * (sixteenths - 8) : weight;
}

static __always_inline void describe(struct sampler_head *head, const struct occasion *occasion,
				     const struct task_struct *task)
{
	head->record = (struct sampler_record){
		SAMPLER_SAMPLE, bpf_get_smp_processor_id() << SAMPLER_SOURCE_BITS | occasion->source
	};
	head->time = bpf_ktime_get_ns();
	head->tid = recorders_id((unsigned long)BPF_CORE_READ(task, thread_pid));
	head->pid = pid_of(task);
	head->flags = occasion->flags | (task->flags & TASK_IS_EXITING ? SAMPLER_EXITING : 0) |
		      (task->pid ? 0 : SAMPLER_IDLE);
	head->weight = 1;
	head->part_count = 0;
	head->kernel_depth = 0;
	head->amount = occasion->amount;
	head->runnable = occasion->runnable;
	head->length = occasion->length;
	head->leaf = occasion->leaf;
}

/*
 * A thread in a probe stands at or past the breakpoint, and then in a copy of the probed
 * instruction that has no unwind tables.
 */
static __always_inline void step_out_of_probe(const struct task_struct *task,
					      struct user_place *user, bool is_in_kernel)
{
	const struct uprobe_task *probing =
		bpf_core_field_exists(task->utask) ? BPF_CORE_READ(task, utask) : NULL;
	if (!probing)
		return;
	unsigned long offset = user->pc - BPF_CORE_READ(probing, xol_vaddr);
	if (offset <= MAX_INSTRUCTION_SIZE)
		user->pc = BPF_CORE_READ(probing, vaddr) + offset;
	else if (is_in_kernel && user->call < 0)
		user->pc -= distance_past_breakpoint(user->pc);
}

/* Returns flags. Late in exit there is no memory, and inside execve the new memory has no code yet.
 */
static __always_inline unsigned int find_user_place(struct task_struct *task,
						    struct user_place *user)
{
	if (!BPF_CORE_READ(task, mm, start_code))
		return 0;
	*user = place_of(task);
	return SAMPLER_HAS_USER | (user->is_32_bit ? SAMPLER_32_BIT : 0);
}

/* They go straight into the record, since the kernel's stack has no room for them. */
static __always_inline void read_registers(struct task_struct *task, struct sampler_registers *to)
{
	bpf_probe_read_kernel(to, sizeof(*to), (const void *)bpf_task_pt_regs(task));
}

/* Returns `flags` with more of them. Being apart, it keeps the verifier's paths from multiplying.
 */
__noinline unsigned int look_at_user(struct user_place *user, struct stack_spans *spans,
				     unsigned int flags)
{
	struct task_struct *task = bpf_get_current_task_btf();
	if (!user || !spans || flags & SAMPLER_OUTSIDE)
		return flags;
	flags |= find_user_place(task, user);
	if ((flags & (SAMPLER_HAS_USER | SAMPLER_32_BIT)) == SAMPLER_HAS_USER) {
		step_out_of_probe(task, user, flags & SAMPLER_IN_KERNEL);
		flags |= find_stacks(user->sp, spans);
	}
	return flags;
}

static __always_inline unsigned int frames_in(long size)
{
	return size > 0 ? (unsigned long)size / sizeof(long) : 0;
}

static __always_inline void describe_wake(struct sampler_wake *wake,
					  const struct occasion *occasion,
					  const struct task_struct *waker)
{
	struct task_struct *woken = occasion->woken;
	wake->waker_blocked_ago = occasion->waker_blocked_ago;
	wake->waker_resumed_ago = occasion->waker_resumed_ago;
	wake->futex = 0;
	if (place_of(woken).call == FUTEX_CALL)
		read_futex_call(woken, wake);
	wake->was_for_disk = BPF_CORE_READ_BITFIELD_PROBED(woken, in_iowait);
	wake->waiter_pid = pid_of(woken);
	wake->waiter_tid = recorders_id((unsigned long)BPF_CORE_READ(woken, thread_pid));
	BPF_CORE_READ_STR_INTO(&wake->waker_name, waker, group_leader, comm);
}

/* A page that the ring has refused must not be taken for one that the stack lacks. */
static __always_inline void copy_parts(struct sampler_head *head, const struct stack_spans *spans,
				       unsigned long pc)
{
	unsigned long refusals = state.refusals;
	unsigned int stream = head->record.stream;
	head->part_count = copy_span(spans->signal.start, spans->signal.end, stream) +
			   copy_span(spans->live.start, spans->live.end, stream) +
			   copy_span(spans->top.start, spans->top.end, stream);
	if (state.has_pythons && head->flags & SAMPLER_HAS_USER)
		head->part_count += copy_python(head->pid, pc, stream);
	if (head->flags & SAMPLER_HAS_USER)
		head->part_count += copy_arguments(head->pid, stream);
	if (state.refusals != refusals)
		head->flags |= SAMPLER_RING_FULL;
}

static __always_inline void sample_current(void *context, struct occasion *occasion)
{
	struct task_struct *task = bpf_get_current_task_btf();
	if (!passes_filters(task) && !(occasion->flags & SAMPLER_OUTSIDE))
		return;
	unsigned int paced = pace_weight(occasion->source) * (1 + occasion->left_out);
	if (!paced)
		return;
	struct user_place user = { 0 };
	struct stack_spans spans = { 0 };
	occasion->flags = look_at_user(&user, &spans, occasion->flags);

	unsigned long pages = pages_in(spans.signal) + pages_in(spans.live) + pages_in(spans.top);
	unsigned long used = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA);
	unsigned int weight = occasion->may_be_thinned ? choose_weight(pages, used) : 1;
	if (weight > 1 && bpf_get_prandom_u32() % weight)
		return;

	struct sampler_sample *sample = reserve_record(sizeof(*sample));
	if (!sample) {
		__sync_fetch_and_add(&state.lost, weight * paced);
		return;
	}
	struct sampler_head *head = &sample->head;
	describe(head, occasion, task);
	head->weight = weight * paced;
	if (occasion->flags & SAMPLER_HAS_USER)
		read_registers(task, &sample->registers);
	set_pc(&sample->registers, user.pc);
	if (occasion->woken)
		describe_wake(&sample->wake, occasion, task);
	if (occasion->flags & SAMPLER_IN_KERNEL)
		head->kernel_depth = frames_in(bpf_get_stack(context, sample->kernel_frames,
							     sizeof(sample->kernel_frames), 0));

	/* The last quarter is for samples without stacks, so that a slow reader loses none. */
	unsigned long needed = sizeof(*sample) + (pages + 3) * sizeof(struct sampler_page);
	if (used + needed > state.ring_size / 4 * 3)
		head->flags |= SAMPLER_RING_FULL;
	else
		copy_parts(head, &spans, user.pc);

	/* A wake-up costs more than the copy. The reader has a timer, and is woken only in need. */
	unsigned long level = state.ring_size < 8 * SAMPLER_WAKING_LEVEL ? state.ring_size / 8
									 : SAMPLER_WAKING_LEVEL;
	bool is_filling = used < level && bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) >= level;
	bpf_ringbuf_submit(sample, is_filling ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}
