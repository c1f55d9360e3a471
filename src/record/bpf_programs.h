/* Loads those of our BPF programs that a recording needs, and hooks them into the kernel. */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

#include "os/error.h"

struct bpf_needs {
	int64_t period; /* the usual time between samples, in nanoseconds */
	bool tracepoints;
	bool waits;
	bool room_for_bursts;
	bool chooses_images;
	size_t ring_size; /* or 0 */
	bool is_machine;
};

struct bpf_programs {
	struct bpf_object *object;
	GPtrArray *hooks;	  /* of struct bpf_link */
	struct bpf_link *visitor; /* NULL if nothing needs to know the targets */
};

/* The message of an error is a reason. They must be deinitialised in any case. */
bool bpf_programs_init(struct bpf_programs *programs, struct bpf_needs needs, size_t ring_size,
		       GError **error);
void bpf_programs_deinit(struct bpf_programs *programs);

int bpf_programs_fd(const struct bpf_programs *programs, const char *name);
int bpf_programs_map_fd(const struct bpf_programs *programs, const char *name);

bool bpf_programs_hook_tracepoint(struct bpf_programs *programs,
				  const struct perf_event_attr *attributes, uint32_t source,
				  GError **error);

/* Runs visit_thread() for each thread in our namespace. */
void bpf_programs_visit_threads(const struct bpf_programs *programs);

/* Gives the reason for a failure to use BPF. Returns false. */
bool bpf_programs_explain(int cause, GError **error);
