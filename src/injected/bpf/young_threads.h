/*
 * Which of two clocks samples a thread: its CPU's while it is young, and its own after that. Both
 * go by the scheduler's account of its age, so each moment belongs to exactly one of them.
 */
#pragma once

#include "shared.h"

#define MAX_EVENTS_LOOKED_AT 16

/* Before Linux 6.2 the field is an array, whose last element is for software events. */
static __always_inline const struct perf_event_context *events_of(const struct task_struct *task)
{
	if (bpf_core_field_exists(task->perf_event_ctxp))
		return BPF_CORE_READ(task, perf_event_ctxp);
	return BPF_CORE_READ((const struct task_struct___with_two_contexts *)task,
			     perf_event_ctxp[1]);
}

/* The current thread is ours if it has inherited an event with the same program as the clock. */
__noinline int is_followed(unsigned long clock_address)
{
	const struct task_struct *task = (const void *)bpf_get_current_task();
	const struct perf_event *clock = (const void *)clock_address;
	const struct perf_event_context *events = events_of(task);
	if (!events)
		return false;
	const void *program = BPF_CORE_READ(clock, prog);
	const struct list_head *head = &events->event_list, *link = BPF_CORE_READ(head, next);
	unsigned long link_offset = (unsigned long)&clock->event_entry - (unsigned long)clock;
#pragma clang loop unroll(disable)
	for (int i = 0; link && link != head && i < MAX_EVENTS_LOOKED_AT; i++) {
		const struct perf_event *event = (const void *)((const char *)link - link_offset);
		if (BPF_CORE_READ(event, prog) == program)
			return true;
		link = BPF_CORE_READ(link, next);
	}
	return false;
}

/* Whether this tick of `event` is one to sample. Adds to the sample's `flags`. */
static __always_inline bool is_turn_of(const struct perf_event *event, unsigned int *flags)
{
	unsigned long marks = BPF_CORE_READ(event, attr.sig_data);
	if (!(marks & (SAMPLER_THREAD_CLOCK | SAMPLER_CPU_CLOCK)))
		return true;
	const struct task_struct *task = (const void *)bpf_get_current_task();
	bool is_young = BPF_CORE_READ(task, se.sum_exec_runtime) < state.youth;
	if (marks & SAMPLER_THREAD_CLOCK)
		return !is_young;
	*flags |= SAMPLER_YOUNG;
	return is_young && is_followed((unsigned long)event);
}
