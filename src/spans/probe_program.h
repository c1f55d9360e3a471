/* Loads injected/bpf/spans_x86_64.bpf.c, and turns what it sends and holds into spans. */
#pragma once

#include "spans/span_batch.h"
#include "spans/uprobes.h"

struct probe_program {
	/* To be filled in before probe_program_load(). */
	struct span_batch *batch;
	const GPtrArray *names; /* of the functions */
	void (*probe_return)(void *context, pid_t pid, uint64_t address, uint16_t function);
	void *context;

	struct uprobes uprobes;
	volatile struct probe_state *state;
	struct bpf_object *object;
	struct bpf_link *hooks[2];
	struct ring_buffer *ring;
	int64_t swept_at;
	uint64_t cut_short;
	bool is_concluded;
};

/* The message of an error is a reason. It needs a deinit either way. */
bool probe_program_load(struct probe_program *program, GError **error);
void probe_program_deinit(struct probe_program *program);

/* Its threads and later descendants count too. One that `is_waiting` counts from its exec on. */
void probe_program_add_target(struct probe_program *program, pid_t pid, bool is_waiting);

void probe_program_drain(struct probe_program *program);

/* Takes the open calls as unfinished, and makes gaps of the losses. */
void probe_program_conclude(struct probe_program *program);
