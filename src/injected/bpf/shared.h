/* What all our programs use. */
#pragma once

#include "kernel.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "layout.h"

#define MAX_PID_LEVELS 33
#define RESERVATION_TRIES 12 /* The verifier checks each, which takes time at every start. */

struct sampler_state state;

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, SAMPLER_PAGE_SIZE); /* the recorder sets the real size */
} ring SEC(".maps");

/*
 * In an NMI, such as a counter's interrupt on x86, older kernels do not wait for the ring's lock,
 * but refuse. Another CPU holds it only for a moment, so it is worth asking again.
 */
static __always_inline void *reserve_record(const unsigned long size)
{
#pragma clang loop unroll(disable)
	for (int i = 0; i < RESERVATION_TRIES; i++) {
		void *record = bpf_ringbuf_reserve(&ring, size, 0);
		if (record)
			return record;
	}
	__sync_fetch_and_add(&state.refusals, 1);
	return NULL;
}

/* Gives the id at `level`, or 0 if the namespace there is not the recorder's. */
__noinline int id_at_level(unsigned long pid_address, unsigned long level)
{
	const struct pid *pid = (const struct pid *)pid_address;
	const struct upid *entry =
		(const void *)&pid->numbers + level * bpf_core_type_size(struct upid);
	if (level > BPF_CORE_READ(pid, level) ||
	    BPF_CORE_READ(entry, ns, ns.inum) != state.pid_namespace)
		return 0;
	return BPF_CORE_READ(entry, nr);
}

__noinline int recorders_id(unsigned long pid_address)
{
	int id = id_at_level(pid_address, state.pid_level);
#pragma clang loop unroll(disable)
	for (unsigned long level = 0; !id && level < MAX_PID_LEVELS; level++) {
		id = id_at_level(pid_address, level);
		if (id)
			state.pid_level = level;
	}
	return id;
}

static __always_inline int pid_of(const struct task_struct *task)
{
	return recorders_id((unsigned long)BPF_CORE_READ(task, group_leader, thread_pid));
}
