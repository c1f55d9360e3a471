#include "record/kernel_time.h"

#include "record/waits.h"

#define KERNEL_NAME "[in the kernel]"
/* A thread has a clock on each CPU, and those are part of the way to their next samples. */
#define PERIODS_UNDER_WAY 2

bool kernel_time_is_hidden(const struct sampled_event *clock)
{
	return sampled_event_is_cpu(clock) && clock->period && !clock->spec->in_kernel &&
	       !clock->spec->has_chosen_level;
}

void kernel_time_count(struct kernel_time *kernel, struct recording *recording,
		       struct sampled_event *clock, uint32_t tid, int64_t time)
{
	if (!kernel->counted_until || time <= kernel->counted_until)
		return;
	kernel->unsampled += time - kernel->counted_until;
	kernel->counted_until = time;
	int64_t periods = kernel->unsampled / (int64_t)clock->period - PERIODS_UNDER_WAY;
	if (periods <= 0)
		return;
	kernel->unsampled -= periods * (int64_t)clock->period;
	const struct live_thread *thread = tasks_find(recording->tasks, tid);
	/* An agent's timer sees all CPU time. */
	if (!thread || thread->process->agent_end)
		return;
	struct sample sample = {
		.time = recording_time(recording, time),
		.stack =
			profile_push(recording->profile, 0, waits_location(recording, KERNEL_NAME)),
		.thread = thread->row,
	};
	sampled_event_add(clock, recording,
			  &(struct captured_sample){ .time = time, .weight = periods }, &sample,
			  false);
}
