/* The metrics and settings of a CPU profile, whichever capture fills it. */
#pragma once

#include "recording/engine.h"
#include "recording/recording.h"

/* Appends a struct engine_metric for each metric that cpu_samples_begin() adds. */
void cpu_samples_list_metrics(GArray *list);

void cpu_samples_begin(struct recording *recording, int frequency);
void cpu_samples_set_capture(struct recording *recording, const char *capture, const char *events,
			     bool with_kernel);

/* One sample that stands for `time` nanoseconds. */
void cpu_samples_add(struct recording *recording, const struct sample *sample, int64_t time,
		     bool is_cut);

/* The reason of a gap. */
#define CPU_SAMPLES_NO_KERNEL "the time in the kernel was not sampled; record as root to see it"

/* Whether an unsampled `gap` of a `total` is enough to mislead, and more than chance explains. */
bool cpu_samples_gap_is_notable(int64_t gap, int64_t total, int64_t period, double deviation);

/* Says in the profile that this `gap` of the `total` CPU time is missing, and `why`. */
void cpu_samples_add_gap(struct recording *recording, const char *metric, int64_t size,
			 const char *reason);

/* "2,408 samples · all stacks complete". The caller frees it. */
char *cpu_samples_describe(const struct recording *recording);
