/*
 * The programs that the recorder loads, each only if it is needed. The functions that are not
 * static are verified once each, which keeps loading quick and lets the loops nest on Linux 5.15.
 */
#include "counters.h"
#include "waits.h"
#include "young_threads.h"

/* Without a licence that it accepts, the kernel withholds the helpers that read memory. */
char licence[] SEC("license") = "Dual MIT/GPL";

/*
 * The kernel stops an event that overflows too often until the next tick, and says so only in the
 * event's own ring. But the overflow that was one too many still comes here. On an idle CPU, which
 * has no ticks, that happens at any rate and costs nothing.
 */
__noinline int note_throttling(unsigned long event_address, unsigned int source)
{
	const struct perf_event *event = (const void *)event_address;
	struct task_struct *task = bpf_get_current_task_btf();
	if (BPF_CORE_READ(event, hw.interrupts) == INTERRUPTS_WHEN_THROTTLED && task->pid &&
	    passes_filters(task))
		state.is_throttled[source % SAMPLER_MAX_SOURCES] = true;
	return 0;
}

/* A cookie would be lost when the event is inherited, so the source is among its attributes. */
SEC("perf_event")
int take_sample(struct event_context *context)
{
	const struct bpf_perf_event_data_kern *inner = (const void *)context;
	const struct perf_event *event = BPF_CORE_READ(inner, event);
	unsigned long marks = BPF_CORE_READ(event, attr.sig_data);
	struct occasion occasion = { .source = marks % SAMPLER_MAX_SOURCES,
				     .flags = interrupted_user(context) ? 0 : SAMPLER_IN_KERNEL,
				     .amount = context->period,
				     .leaf = interrupted_pc(context),
				     .may_be_thinned = true };
	if (!is_turn_of(event, &occasion.flags))
		return 0;
	note_throttling((unsigned long)event, occasion.source);
	unsigned int weight = marks & SAMPLER_COUNTER ? overflow_weight() : 1;
	if (!weight)
		return 0;
	occasion.left_out = weight - 1;
	unsigned long start = marks & SAMPLER_COUNTER ? bpf_ktime_get_ns() : 0;
	sample_current(context, &occasion);
	if (start)
		note_cost_since(start);
	return 0;
}

/* It runs for every thread of the machine, and a result of 0 would hide the event from other tools.
 */
SEC("tracepoint")
int take_tracepoint(void *context)
{
	unsigned int source = bpf_get_attach_cookie(context) % SAMPLER_MAX_SOURCES;
	struct task_struct *task = bpf_get_current_task_btf();
	if ((state.is_machine ? passes_filters(task) : !!waiter_of(task)) &&
	    !(__sync_fetch_and_add(&state.occurrences[source], 1) % state.periods[source]))
		sample_current(context, &(struct occasion){ source, SAMPLER_IN_KERNEL,
							    .may_be_thinned = true });
	return 1;
}

SEC("tp_btf/sched_process_fork")
int follow_fork(const unsigned long *arguments)
{
	if (waiter_of(bpf_get_current_task_btf()))
		add_target((struct task_struct *)arguments[1], true, true);
	return 0;
}

SEC("tp_btf/sched_switch")
int leave_cpu(const unsigned long *arguments)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct waiter *waiter = waiter_of(task);
	bool is_runnable = arguments[0] || task->__state == TASK_RUNNING;
	if (waiter)
		begin_wait(waiter, task, is_runnable);
	else if (state.is_machine && BPF_CORE_READ(task, mm) && passes_filters(task))
		add_target(task, true, is_runnable);
	return 0;
}

/* Unlike sched_wakeup, which may be left to the woken thread's CPU, this runs in the waker. */
SEC("tp_btf/sched_waking")
int wake_up(unsigned long *arguments)
{
	note_wake(arguments, (struct task_struct *)arguments[0]);
	return 0;
}

SEC("raw_tp/sched_exit_tp")
int resume(void *context)
{
	end_wait(context);
	return 0;
}

/* For kernels before 6.16, which lack that tracepoint. */
SEC("kprobe")
int resume_by_probe(void *context)
{
	end_wait(context);
	return 0;
}

/* The recorder runs it to name a process as a target, or else to collect the waits under way. */
SEC("iter/task")
int visit_thread(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	if (!task)
		return 0;
	struct waiter *waiter = waiter_of(task);
	if (waiter && !state.new_target && passes_filters(task))
		report_open_wait(task, waiter);
	else if (!waiter && state.new_target &&
		 (state.is_machine ? BPF_CORE_READ(task, mm) && passes_filters(task)
				   : pid_of(task) == state.new_target))
		add_target(task, task->__state != TASK_RUNNING, false);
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
