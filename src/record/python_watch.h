/* Arranges for the Python frames of a sampler's processes to be read, or says why they are not. */
#pragma once

#include "record/capture_bpf.h"
#include "record/handover.h"

/* At most one of the last three is set. */
struct python_watch {
	struct recording *recording;
	struct capture_bpf *bpf;
	struct handover *handover;
	const char *obstacle;
};

/* Before any process is known. */
void python_watch_start(struct python_watch *watch);

/* At the end of the recording, for the processes that still run. */
void python_watch_conclude(const struct python_watch *watch);
