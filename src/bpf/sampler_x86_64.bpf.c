/*
 * Runs at each tick of a perf event, and copies the registers and the live part of the user stack
 * into a ring. The functions that are not static are verified once each, which keeps loading quick
 * and lets the loops nest on Linux 5.15.
 */
#include "kernel.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "layout.h"

#define RED_ZONE_SIZE 128
#define USER_32_BIT_CODE_SEGMENT 0x23
#define MAX_PID_LEVELS 33
#define PAGE_BUDGET_UNDER_PRESSURE 4
#define PAGES_PER_RUN 48
#define MAX_GIANT_STACK_SIZE (4UL << 30)
#define GIANT_STACK_TOP_SIZE (64 << 10)
#define MAX_RUNS (SAMPLER_MAX_STACK_SIZE / SAMPLER_PAGE_SIZE / PAGES_PER_RUN + 1)

/* In the frame that the kernel builds for a signal handler. Such frames start 56 past a multiple
 * of 64. */
#define SIGNAL_FRAME_PHASE 56
#define SIGNAL_FRAME_ALIGNMENT 64
#define SIGNAL_FRAME_MAX_DEPTH (16 << 10)
#define SIGNAL_FRAME_STACK_BASE 24
#define SIGNAL_FRAME_SP 168

/* Without a licence that it accepts, the kernel withholds the helpers that read memory. */
char licence[] SEC("license") = "Dual MIT/GPL";

struct sampler_state state;

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, SAMPLER_PAGE_SIZE); /* the recorder sets the real size */
} ring SEC(".maps");

struct span {
	unsigned long start;
	unsigned long end;
};

struct stack_spans {
	struct span signal; /* on an alternate stack */
	struct span live;
	struct span top; /* of a stack that is too large for `live` to reach it */
};

static unsigned long page_end(unsigned long address)
{
	return (address | (SAMPLER_PAGE_SIZE - 1)) + 1;
}

static unsigned long pages_in(struct span span)
{
	return (span.end - span.start + SAMPLER_PAGE_SIZE - 1) / SAMPLER_PAGE_SIZE;
}

/* Returns the number of records made: 0 for a hole, which is a page that a big frame never touched.
 */
__noinline int copy_page(unsigned long address, unsigned long end)
{
	unsigned long size = (page_end(address) < end ? page_end(address) : end) - address;
	asm volatile("" : "+r"(size)); /* keeps the bound below where the verifier can see it */
	if (size > SAMPLER_PAGE_SIZE)
		return 0;
	/* A failed read clears all of its buffer and wastes a record, so try one byte first. */
	char probe;
	if (bpf_probe_read_user(&probe, sizeof(probe), (const void *)address))
		return 0;
	struct sampler_page *page = bpf_ringbuf_reserve(&ring, sizeof(*page), 0);
	if (!page)
		return 0;
	page->record = (struct sampler_record){ SAMPLER_PAGE, bpf_get_smp_processor_id() };
	page->address = address;
	page->size = bpf_probe_read_user(page->bytes, size, (const void *)address) ? 0 : size;
	bpf_ringbuf_submit(page, BPF_RB_NO_WAKEUP);
	return 1;
}

__noinline int copy_run(unsigned long address, unsigned long end)
{
	int count = 0;
#pragma clang loop unroll(disable)
	for (int i = 0; i < PAGES_PER_RUN && address < end; i++) {
		count += copy_page(address, end);
		address = page_end(address);
	}
	return count;
}

__noinline int copy_span(unsigned long address, unsigned long end)
{
	int count = 0;
#pragma clang loop unroll(disable)
	for (int i = 0; i < MAX_RUNS && address < end; i++) {
		count += copy_run(address, end);
		address = page_end(address) + (PAGES_PER_RUN - 1UL) * SAMPLER_PAGE_SIZE;
	}
	return count;
}

/* How far below the top of a signal stack the first handler's frame lies; 0 if none is found. */
__noinline int find_signal_frame(unsigned long base, unsigned long top)
{
	unsigned long frame =
		((top - SIGNAL_FRAME_PHASE) & -SIGNAL_FRAME_ALIGNMENT) + SIGNAL_FRAME_PHASE;
#pragma clang loop unroll(disable)
	for (int i = 0; i < SIGNAL_FRAME_MAX_DEPTH / SIGNAL_FRAME_ALIGNMENT; i++) {
		unsigned long word = 0;
		frame -= SIGNAL_FRAME_ALIGNMENT;
		bpf_probe_read_user(&word, sizeof(word),
				    (const void *)(frame + SIGNAL_FRAME_STACK_BASE));
		if (word == base)
			return (int)(top - frame);
	}
	return 0;
}

/* Gives the id at `level`, or 0 if the namespace there is not the recorder's. */
__noinline int id_at_level(unsigned long pid_address, unsigned long level)
{
	const struct pid *pid = (const struct pid *)pid_address;
	const struct upid *entry =
		(const void *)&pid->numbers + level * bpf_core_type_size(struct upid);
	if (level > BPF_CORE_READ(pid, level) ||
	    BPF_CORE_READ(entry, ns, ns.inum) != state.pid_namespace)
		return 0;
	return BPF_CORE_READ(entry, nr);
}

__noinline int recorders_id(unsigned long pid_address)
{
	int id = id_at_level(pid_address, state.pid_level);
#pragma clang loop unroll(disable)
	for (unsigned long level = 0; !id && level < MAX_PID_LEVELS; level++) {
		id = id_at_level(pid_address, level);
		if (id)
			state.pid_level = level;
	}
	return id;
}

/* The C libraries keep a thread's descriptor just above its stack. */
static __always_inline void find_live_stack(const struct task_struct *task, unsigned long sp,
					    struct stack_spans *spans, unsigned int *flags)
{
	const struct mm_struct *mm = task->mm;
	unsigned long top = mm->start_stack;
	unsigned long largest = mm->stack_vm * SAMPLER_PAGE_SIZE;
	if (top - sp > SAMPLER_MAX_STACK_SIZE && top - sp > largest && task != task->group_leader) {
		top = task->thread.fsbase;
		largest = MAX_GIANT_STACK_SIZE;
	}
	if (top - sp > SAMPLER_MAX_STACK_SIZE) {
		/* Such a stack is mostly one array, as in Fortran, with frames at both ends. */
		if (top - sp <= largest)
			spans->top =
				(struct span){ top - GIANT_STACK_TOP_SIZE, top + sizeof(long) };
		top = sp + state.foreign_limit;
		*flags |= SAMPLER_FOREIGN_STACK;
	}
	spans->live = (struct span){ sp - RED_ZONE_SIZE, top + sizeof(long) };
}

/* A handler on an alternate stack needs that one and the one that the signal interrupted. */
static __always_inline void find_stacks(const struct task_struct *task, unsigned long sp,
					struct stack_spans *spans, unsigned int *flags)
{
	unsigned long base = task->sas_ss_sp;
	unsigned long top = base + task->sas_ss_size;
	if (base < sp && sp <= top) {
		int depth = find_signal_frame(base, top);
		unsigned long interrupted = 0;
		if (depth && !bpf_probe_read_user(&interrupted, sizeof(interrupted),
						  (const void *)(top - depth + SIGNAL_FRAME_SP))) {
			spans->signal = (struct span){ sp - RED_ZONE_SIZE, top };
			sp = interrupted;
		}
	}
	find_live_stack(task, sp, spans, flags);
}

static __always_inline void describe(struct sampler_sample *sample,
				     struct sampler_registers *interrupted,
				     const struct task_struct *task)
{
	sample->record = (struct sampler_record){ SAMPLER_SAMPLE, bpf_get_smp_processor_id() };
	sample->time = bpf_ktime_get_ns();
	sample->tid = recorders_id((unsigned long)BPF_CORE_READ(task, thread_pid));
	sample->pid = recorders_id((unsigned long)BPF_CORE_READ(task, group_leader, thread_pid));
	sample->kernel_depth = 0;
	if (interrupted->cs & 3)
		return;
	long size =
		bpf_get_stack(interrupted, sample->kernel_frames, sizeof(sample->kernel_frames), 0);
	sample->kernel_depth = size > 0 ? (unsigned long)size / sizeof(long) : 0;
	sample->flags |= SAMPLER_IN_KERNEL;
}

/* While the reader lags, fewer whole stacks are worth more than many cut ones. */
static __always_inline unsigned long page_budget(unsigned long used)
{
	unsigned long sixteenths = used * 16 / state.ring_size;
	if (sixteenths < 4)
		return state.page_budget;
	return sixteenths < 7 ? PAGE_BUDGET_UNDER_PRESSURE << (7 - sixteenths)
			      : PAGE_BUDGET_UNDER_PRESSURE;
}

/* The context of a perf event starts with the interrupted registers. */
SEC("perf_event")
int take_sample(struct sampler_registers *interrupted)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct sampler_registers user = { 0 };
	struct stack_spans spans = { 0 };
	unsigned int flags = 0;
	/* Late in exit there is no memory, and inside execve the new memory has no code yet. */
	if (task->mm && task->mm->start_code) {
		bpf_probe_read_kernel(&user, sizeof(user), (const void *)bpf_task_pt_regs(task));
		flags = SAMPLER_HAS_USER;
		if ((unsigned short)user.cs == USER_32_BIT_CODE_SEGMENT)
			flags |= SAMPLER_32_BIT;
		else
			find_stacks(task, user.sp, &spans, &flags);
	}

	/* Copying megabytes at each tick would starve the program: take one tick in `weight`. */
	unsigned long pages = pages_in(spans.signal) + pages_in(spans.live) + pages_in(spans.top);
	unsigned long used = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA);
	unsigned long budget = page_budget(used);
	unsigned int weight = pages > budget ? (pages + budget - 1) / budget : 1;
	if (weight > 1 && bpf_get_prandom_u32() % weight)
		return 0;

	struct sampler_sample *sample = bpf_ringbuf_reserve(&ring, sizeof(*sample), 0);
	if (!sample) {
		__sync_fetch_and_add(&state.lost, weight);
		return 0;
	}
	sample->flags = flags;
	sample->weight = weight;
	sample->registers = user;
	describe(sample, interrupted, task);

	/* The last quarter is for samples without stacks, so that a slow reader loses none. */
	unsigned long needed = sizeof(*sample) + (pages + 3) * sizeof(struct sampler_page);
	sample->page_count = 0;
	if (used + needed > state.ring_size / 4 * 3)
		sample->flags |= SAMPLER_RING_FULL;
	else
		sample->page_count = copy_span(spans.signal.start, spans.signal.end) +
				     copy_span(spans.live.start, spans.live.end) +
				     copy_span(spans.top.start, spans.top.end);

	/* A wake-up costs more than the copy. The reader has a timer, and is woken only in need. */
	unsigned long level = state.ring_size / 8;
	bool is_filling = used < level && bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) >= level;
	bpf_ringbuf_submit(sample, is_filling ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
	return 0;
}

/* Never attached: the recorder runs it for each new address, which beats listing every symbol. */
SEC("raw_tp/sys_enter")
int name_symbol(void *unused)
{
	static const char format[] = "%ps";
	unsigned long long address = state.symbol_address;
	bpf_snprintf(state.symbol, sizeof(state.symbol), format, &address, sizeof(address));
	return 0;
}
