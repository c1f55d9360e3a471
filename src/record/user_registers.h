/* Turns a thread's registers, as the perf and bpf captures get them, into the unwinder's. */
#pragma once

#include "record/blocked_call.h"
#include "unwind/architecture.h"
#include "unwind/cursor.h"

struct sampler_registers;

/* For perf_event_attr.sample_regs_user. */
uint64_t user_registers_perf_mask(void);
struct registers user_registers_from_perf(struct cursor *record);

/* Of a thread in the kernel whose stack cannot be read: whether execve or exit has taken it. */
bool user_registers_have_outlived_stack(const struct registers *registers);

struct registers user_registers_from_bpf(const struct sampler_registers *saved);

/* Its number is negative if the thread is in no system call. */
struct blocked_call user_registers_call_from_bpf(const struct sampler_registers *saved);
