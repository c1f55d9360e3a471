/*
 * A thread's own clock first fires after a whole period, so a thread loses half a period on
 * average, and a short one all of its time. While threads are being started, a clock on each CPU
 * therefore samples each thread's first periods in place of its own. It runs on from thread to
 * thread, so any moment is as likely to be sampled as another. It interrupts other programs too,
 * and so runs only when it is needed. See injected/bpf/young_threads.h for how the two clocks share
 * the work.
 */
#pragma once

#include "record/capture_bpf.h"
#include "record/sampled_event.h"

struct young_threads {
	struct capture_bpf *bpf; /* NULL if there are no such clocks */
	struct perf_events clocks;
	uint64_t births;
	int64_t last_birth;
	bool is_running;
};

/* `own` is the event that each thread has, requested from `bpf` and not yet attached. */
void young_threads_init(struct young_threads *young, struct capture_bpf *bpf,
			struct sampled_event *own);

/* These do nothing to one that is all zeros, as it is after a deinit. */
void young_threads_deinit(struct young_threads *young);
void young_threads_note_birth(struct young_threads *young, int64_t time);
void young_threads_tick(struct young_threads *young, int64_t now);
