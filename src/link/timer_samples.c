#include "link/timer_samples.h"

#include "os/clock.h"
#include "recording/cpu_samples.h"

/* Fewer samples say little about the rate. */
#define MIN_SAMPLES_FOR_RATE 5

void timer_samples_begin(struct recording *recording, int frequency,
			 struct agent_settings *settings)
{
	cpu_samples_begin(recording, frequency);
	cpu_samples_set_capture(recording, "timer", "cpu-clock", false);
	settings->features |= AGENT_TIMER;
	settings->timer_period = NS_PER_SECOND / frequency;
	if (!settings->timer_clock)
		settings->timer_clock = CLOCK_THREAD_CPUTIME_ID;
}

void timer_samples_drain(struct agent_process *process, const struct agent_settings *settings)
{
	struct agent_memory *memory = process->memory;
	uint32_t end = __atomic_load_n(&memory->ticks_written, __ATOMIC_ACQUIRE);
	uint32_t count = end - memory->ticks_read;
	if (count)
		agent_process_read_log(process);
	for (uint32_t at = end - MIN(count, AGENT_TICK_CAPACITY); at != end; at++) {
		struct agent_tick tick = memory->ticks[at % AGENT_TICK_CAPACITY];
		bool is_cut;
		struct sample sample = {
			.time = recording_time(process->recording,
					       CLAMP(tick.time, 0, clock_now())),
			.stack = agent_process_stack(process, tick.node, &is_cut),
			.thread = agent_process_thread(process, tick.thread),
			.cpu = tick.cpu % SAMPLE_MAX_CPUS + 1,
		};
		cpu_samples_add(process->recording, &sample, tick.periods * settings->timer_period,
				is_cut);
	}
	__atomic_store_n(&memory->ticks_read, end, __ATOMIC_RELEASE);
}

void timer_samples_end(struct recording *recording, const struct agent_settings *settings)
{
	int64_t count = (int64_t)recording->sample_count;
	if (count < MIN_SAMPLES_FOR_RATE ||
	    recording->sampled_time <= count * settings->timer_period)
		return;
	g_autofree char *rate = g_strdup_printf("%.0f", (double)count * NS_PER_SECOND /
								(double)recording->sampled_time);
	recording_set(recording, "frequency", rate);
}
