/* The bpf capture: loads our sampler into the kernel, and reads the ring that it fills. */
#pragma once

#include "record/captured_sample.h"

struct capture_bpf;

/* `period` is in nanoseconds. The message of an error is a reason: "BPF needs root". */
struct capture_bpf *capture_bpf_new(int64_t period, GError **error);
void capture_bpf_free(struct capture_bpf *capture);

int capture_bpf_program(const struct capture_bpf *capture);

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

/* `cut` is how the sample's stack turned out, from which later copies learn. */
void capture_bpf_advance(struct capture_bpf *capture, enum cut_reason cut);

uint64_t capture_bpf_lost(const struct capture_bpf *capture);

/* A kernel_symbol_lookup whose context is the capture. */
const char *capture_bpf_name_symbol(void *context, uint64_t address);
