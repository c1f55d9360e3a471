/* The bpf capture: loads our sampler into the kernel, and reads the ring that it fills. */
#pragma once

#include <sys/stat.h>

#include "record/bpf_programs.h"
#include "record/captured_sample.h"
#include "record/perf_events.h"

struct capture_bpf;

/* The message of an error is a reason: "BPF needs root". */
struct capture_bpf *capture_bpf_new(struct bpf_needs needs, GError **error);
void capture_bpf_free(struct capture_bpf *capture);

/* Takes about one occurrence in `interval` ns on each CPU, with a weight for those left out. */
void capture_bpf_pace(struct capture_bpf *capture, uint32_t source, int64_t interval);

/* Makes `events` deliver their samples here. `source` comes back with each. */
void capture_bpf_request(const struct capture_bpf *capture, struct perf_events *events,
			 uint32_t source);

/* The same for a tracepoint, which needs no event for each thread. */
bool capture_bpf_attach_tracepoint(struct capture_bpf *capture,
				   const struct perf_event_attr *attributes, uint32_t source,
				   GError **error);

/* After the request for the first. The second samples those with less CPU time than the youth. */
void capture_bpf_pair_clocks(struct perf_events *of_threads, struct perf_events *of_cpus);
void capture_bpf_set_youth(struct capture_bpf *capture, uint64_t cpu_time);

/* Tracepoints and waits are taken for these processes, and all that they start; -1 is all that pass
 * the filters. */
void capture_bpf_add_target(struct capture_bpf *capture, pid_t pid);

/* For a whole machine. 0 lets all pass; with `has_images`, only what is chosen below does. */
void capture_bpf_set_filters(struct capture_bpf *capture, uint64_t cgroup, pid_t process_group,
			     bool has_images);
void capture_bpf_choose_program(struct capture_bpf *capture, const struct stat *status);
void capture_bpf_choose_process(struct capture_bpf *capture, uint32_t pid, bool is_chosen);

/* For all that map this file. `runtime` is as if that lay at address 0. */
void capture_bpf_add_python_file(struct capture_bpf *capture, const struct stat *status,
				 const struct python_runtime *runtime);

/* For one process, whatever it is running at a sample. NULL takes it back. */
void capture_bpf_set_python(struct capture_bpf *capture, uint32_t pid,
			    const struct python_runtime *runtime);

void capture_bpf_set_wait_period(struct capture_bpf *capture, int64_t period);

/* Puts a sample into the ring for each wait that has been under way for this long. */
void capture_bpf_sweep_waits(struct capture_bpf *capture, int64_t least_age);

/* Readable whenever it holds anything, so it must be watched for edges. */
int capture_bpf_ring(const struct capture_bpf *capture);

enum capture_state {
	CAPTURE_EMPTY,
	CAPTURE_BUSY, /* another CPU is still writing the next sample */
	CAPTURE_READY,
};

enum capture_state capture_bpf_peek(struct capture_bpf *capture, int64_t *time);

/* After CAPTURE_READY. The sample is valid until capture_bpf_advance(). */
void capture_bpf_parse(struct capture_bpf *capture, struct captured_sample *sample);

/* Lists where the samples that are ready lie, as uint64_t. Any thread may then parse one,
 * without its Python frames. */
void capture_bpf_look_ahead(const struct capture_bpf *capture, GArray *positions);
void capture_bpf_parse_at(const struct capture_bpf *capture, uint64_t position, GArray *pieces,
			  struct captured_sample *sample);

/* `cut` is how the sample's stack turned out, from which later copies learn. */
void capture_bpf_advance(struct capture_bpf *capture, enum cut_reason cut);

uint64_t capture_bpf_lost(const struct capture_bpf *capture);

/* Whether the kernel has throttled this source since the last call. */
bool capture_bpf_was_throttled(struct capture_bpf *capture, uint32_t source);

/* A kernel_symbol_lookup whose context is the capture. */
const char *capture_bpf_name_symbol(void *context, uint64_t address);
