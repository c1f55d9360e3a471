/* Tells of Python code that ran and has no frames. */
#pragma once

#include "recording/recording.h"

/* At the end of the process in `row`, or of the recording. `reason` is for too many misses. */
void python_gaps_conclude(struct recording *recording, uint32_t row, struct live_python *python,
			  const char *reason);
