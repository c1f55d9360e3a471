/* The metrics and settings of a CPU profile, whichever capture fills it. */
#pragma once

#include "target/recording.h"

void cpu_samples_begin(struct recording *recording, int frequency);
void cpu_samples_set_capture(struct recording *recording, const char *capture, const char *events,
			     bool with_kernel);

/* One sample that stands for `time` nanoseconds. */
void cpu_samples_add(struct recording *recording, const struct sample *sample, int64_t time,
		     bool is_cut);

/* "2,408 samples · all stacks complete". The caller frees it. */
char *cpu_samples_describe(const struct recording *recording);
