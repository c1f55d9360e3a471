/* One event of a recording: how it is sampled, and what its samples stand for. */
#pragma once

#include "record/captured_sample.h"
#include "record/perf_events.h"
#include "record/sampler.h"
#include "recording/recording.h"

struct sampled_event {
	struct perf_events events; /* comes first */
	struct event_spec *spec;
	uint32_t metric;
	bool is_counted;		 /* its samples are the ones in the metric "samples" */
	uint64_t period;		 /* 0 if the kernel adjusts it to a frequency */
	int paced_frequency;		 /* that the BPF program holds it to, or 0 */
	double scale;			 /* for the time in which other events had the counter */
	struct perf_reading scaled_from; /* the reading that gave it */
	int64_t next_scaling;
	int64_t stolen_before;
	uint64_t amount_sampled;
	int64_t time_of_agents; /* that it has counted in processes which sample themselves */
	double variance;	/* of that, where samples were taken at random */
};

/* Settles what the user has left open. The message of an error is a reason. */
bool sampled_event_init(struct sampled_event *event, struct event_spec *spec,
			const struct sampler_options *options, bool has_bpf, GError **error);

static inline bool sampled_event_is_cpu(const struct sampled_event *event)
{
	return event_is_software(event->spec, PERF_COUNT_SW_CPU_CLOCK);
}

/* Adds their metrics, and the settings that say what was really opened. */
void sampled_events_begin(struct sampled_event *events, size_t count, struct recording *recording,
			  const char *capture, bool with_waits);

void sampled_event_add(struct sampled_event *event, struct recording *recording,
		       const struct captured_sample *captured, const struct sample *sample,
		       bool is_cut);

/* The kernel has stopped the event for the rest of a tick. A counter does not count meanwhile. */
void sampled_event_note_throttling(const struct sampled_event *event, struct recording *recording);

/* The CPU time so far that the user may not sample, since it was in the kernel. */
int64_t sampled_event_kernel_time(const struct sampled_event *event,
				  const struct recording *recording);

/* At the end: says what the counter has seen and the samples have not. */
void sampled_event_account(const struct sampled_event *event, struct recording *recording);
