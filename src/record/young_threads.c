#include "record/young_threads.h"

#include "os/clock.h"

/* Fewer threads lose too little to be worth the interrupts. */
#define MIN_BIRTHS 8
#define QUIET_TIME (2 * NS_PER_SECOND)
/* From this age on, the part of a period that is lost at a thread's end is small. */
#define YOUTH_PERIODS 16

void young_threads_init(struct young_threads *young, struct capture_bpf *bpf,
			struct sampled_event *own)
{
	*young = (struct young_threads){ .bpf = bpf };
	perf_events_init(&young->clocks, own->spec);
	young->clocks.attributes.sample_period = own->period;
	young->clocks.attributes.exclude_idle = 1;
	capture_bpf_pair_clocks(&own->events, &young->clocks);
}

void young_threads_deinit(struct young_threads *young)
{
	perf_events_deinit(&young->clocks);
	*young = (struct young_threads){ 0 };
}

/* Where the kernel refuses, the threads keep their own clocks, and what those miss is a gap. */
static void start(struct young_threads *young)
{
	struct perf_events *clocks = &young->clocks;
	if (clocks->descriptors->len) {
		perf_events_enable(clocks);
	} else if (!perf_events_attach_cpus(clocks, NULL, -1, NULL)) {
		young_threads_deinit(young);
		return;
	}
	/* With the half, the first sample of a thread's own makes up for its average loss. */
	uint64_t period = clocks->attributes.sample_period;
	capture_bpf_set_youth(young->bpf, YOUTH_PERIODS * period + period / 2);
	young->is_running = true;
}

void young_threads_note_birth(struct young_threads *young, int64_t time)
{
	young->last_birth = time;
	if (young->bpf && !young->is_running && ++young->births >= MIN_BIRTHS)
		start(young);
}

void young_threads_tick(struct young_threads *young, int64_t now)
{
	if (!young->is_running || now - young->last_birth < QUIET_TIME)
		return;
	capture_bpf_set_youth(young->bpf, 0);
	perf_events_disable(&young->clocks);
	young->is_running = false;
}
