/* The labels of a wait's samples: its kind, and the futex that it is on. See profile/waits.h. */
#pragma once

#include "record/blocked_call.h"
#include "recording/recording.h"

struct wait_labels;
struct wait_labels *wait_labels_new(struct recording *recording);
void wait_labels_free(struct wait_labels *labels);

/* For `labels` in struct sample. */
uint32_t wait_labels_get(struct wait_labels *labels, struct live_process *process,
			 const struct blocked_call *call);
