/* Finds the live part of the current thread's user stack, and copies it into the ring. */
#pragma once

#include "processor.h"
#include "shared.h"

#define PAGES_PER_RUN 48
#define MAX_GIANT_STACK_SIZE (4UL << 30)
#define GIANT_STACK_TOP_SIZE (64 << 10)
#define MAX_RUNS (SAMPLER_MAX_STACK_SIZE / SAMPLER_PAGE_SIZE / PAGES_PER_RUN + 1)

#define SIGNAL_FRAME_MAX_DEPTH (16 << 10)
#define SIGNAL_FRAMES_PER_RUN 16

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

/* Fills a record that reserve_record() gave or refused. Returns the number of records made. */
static __always_inline int submit_page(struct sampler_page *page, unsigned long address,
				       unsigned long size, unsigned int stream)
{
	if (!page)
		return 0;
	page->record = (struct sampler_record){ SAMPLER_PAGE, stream };
	page->address = address;
	page->size = bpf_probe_read_user(page->bytes, size, (const void *)address) ? 0 : size;
	bpf_ringbuf_submit(page, BPF_RB_NO_WAKEUP);
	return 1;
}

/* Returns the number of records made: 0 for a hole, which is a page that a big frame never touched.
 */
__noinline int copy_page(unsigned long address, unsigned long end, unsigned int stream)
{
	unsigned long size = (page_end(address) < end ? page_end(address) : end) - address;
	asm volatile("" : "+r"(size)); /* keeps the bound below where the verifier can see it */
	if (size > SAMPLER_PAGE_SIZE)
		return 0;
	/* A failed read clears all of its buffer and wastes a record, so try one byte first. */
	char probe;
	if (bpf_probe_read_user(&probe, sizeof(probe), (const void *)address))
		return 0;
	struct sampler_page *page = reserve_record(sizeof(*page));
	return submit_page(page, address, size, stream);
}

__noinline int copy_run(unsigned long address, unsigned long end, unsigned int stream)
{
	int count = 0;
#pragma clang loop unroll(disable)
	for (int i = 0; i < PAGES_PER_RUN && address < end; i++) {
		count += copy_page(address, end, stream);
		address = page_end(address);
	}
	return count;
}

__noinline int copy_span(unsigned long address, unsigned long end, unsigned int stream)
{
	int count = 0;
#pragma clang loop unroll(disable)
	for (int i = 0; i < MAX_RUNS && address < end; i++) {
		count += copy_run(address, end, stream);
		address = page_end(address) + (PAGES_PER_RUN - 1UL) * SAMPLER_PAGE_SIZE;
	}
	return count;
}

/* Looks at the places for a frame from `depth` on. Returns the depth of the one found, or 0. */
__noinline int search_signal_frames(unsigned long base, unsigned long top, unsigned long depth)
{
#pragma clang loop unroll(disable)
	for (int i = 0; i < SIGNAL_FRAMES_PER_RUN; i++, depth += SIGNAL_FRAME_ALIGNMENT) {
		unsigned long word = 0;
		bpf_probe_read_user(&word, sizeof(word),
				    (const void *)(top - depth + SIGNAL_FRAME_STACK_BASE));
		if (word == base)
			return (int)depth;
	}
	return 0;
}

/* How far below the top of a signal stack the first handler's frame lies; 0 if none is found. */
__noinline int find_signal_frame(unsigned long base, unsigned long top)
{
	const int run_size = SIGNAL_FRAMES_PER_RUN * SIGNAL_FRAME_ALIGNMENT;
	unsigned long first =
		(top - SIGNAL_FRAME_PHASE) % SIGNAL_FRAME_ALIGNMENT + SIGNAL_FRAME_MIN_DEPTH;
	int depth = 0;
#pragma clang loop unroll(disable)
	for (int i = 0; !depth && i < SIGNAL_FRAME_MAX_DEPTH / run_size; i++, first += run_size)
		depth = search_signal_frames(base, top, first);
	return depth;
}

/* The C libraries keep a thread's descriptor just above its stack. */
static __always_inline void find_live_stack(const struct task_struct *task, unsigned long sp,
					    struct stack_spans *spans, unsigned int *flags)
{
	const struct mm_struct *mm = BPF_CORE_READ(task, mm);
	unsigned long top = BPF_CORE_READ(mm, start_stack);
	unsigned long largest = BPF_CORE_READ(mm, stack_vm) * state.kernel_page_size;
	if (top - sp > SAMPLER_MAX_STACK_SIZE && top - sp > largest &&
	    task != BPF_CORE_READ(task, group_leader)) {
		top = thread_pointer_of(task);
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

/*
 * Returns flags. A handler on an alternate stack needs that one and the one that the signal
 * interrupted.
 */
__noinline unsigned int find_stacks(unsigned long sp, struct stack_spans *spans)
{
	if (!spans)
		return 0;
	const struct task_struct *task = bpf_get_current_task_btf();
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
	unsigned int flags = 0;
	find_live_stack(task, sp, spans, &flags);
	return flags;
}
