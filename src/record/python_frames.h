/* Finds a sample's Python frames, and puts them among its native ones. */
#pragma once

#include "record/captured_sample.h"
#include "recording/recording.h"

/*
 * `hosts` has a struct python_host_frame for each of the last entries of `locations`. Returns how
 * the stack is cut, given that its native frames are as `cut` says. For a thread that is still
 * waiting, `memory` is that of a struct live_stack.
 */
enum cut_reason python_frames_add(struct recording *recording, struct live_process *process,
				  const struct captured_sample *sample, struct stack_copy *memory,
				  const GArray *hosts, GArray *locations, enum cut_reason cut);
