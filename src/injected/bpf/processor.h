/*
 * What the programs need to know of the processor. Its own header gives:
 * - the context of a perf event, and whether and where that interrupted user space;
 * - where a task stands in user space, and the system call that it is in;
 * - a task's thread pointer, and an address that tells the C library's descriptor of it;
 * - the layout of the frame that the kernel builds for a signal's handler;
 * - where a thread stands when it has met a probe;
 * - load_acquire() and store_release(), for a word that tells another CPU that others are set.
 */
#pragma once

#include "kernel.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "layout.h"

/* What is needed of a task's registers before there is a record for them all. */
struct user_place {
	unsigned long pc;
	unsigned long sp;
	long call; /* negative outside a system call */
	bool is_32_bit;
};

/* Fills `to` from the saved registers of the task, starting at the one that is named. */
#define READ_REGISTERS(to, task, first)          \
	bpf_probe_read_kernel(to, sizeof(*(to)), \
			      &((const struct sampler_registers *)bpf_task_pt_regs(task))->first)

#if defined(BPF_FOR_x86_64)
#include "processor_x86_64.h"
#elif defined(BPF_FOR_aarch64)
#include "processor_aarch64.h"
#endif
