/* Which threads of a whole machine are wanted. Nothing is copied of any other. */
#pragma once

#include "shared.h"

#define MAX_CGROUP_DEPTH 32
#define MAX_CHOSEN 65536

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_CHOSEN); /* the recorder lowers it where there is no such filter */
	__type(key, struct sampler_choice);
	__type(value, int);
} chosen SEC(".maps");

/* The recorder sets it before loading, so that the verifier can skip the filters. */
const volatile bool may_be_machine SEC(".rodata.machine") = true;

static __always_inline bool is_in_cgroup(const struct task_struct *task)
{
	const struct cgroup *cgroup = BPF_CORE_READ(task, cgroups, dfl_cgrp);
#pragma clang loop unroll(disable)
	for (int i = 0; cgroup && i < MAX_CGROUP_DEPTH; i++) {
		if (BPF_CORE_READ(cgroup, kn, id) == state.cgroup)
			return true;
		cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
	}
	return false;
}

static __always_inline bool runs_image(const struct task_struct *task)
{
	const struct inode *inode = BPF_CORE_READ(task, mm, exe_file, f_inode);
	struct sampler_choice program = { BPF_CORE_READ(inode, i_ino),
					  BPF_CORE_READ(inode, i_size) };
	struct sampler_choice process = { pid_of(task), 0 };
	return (program.size && bpf_map_lookup_elem(&chosen, &program)) ||
	       bpf_map_lookup_elem(&chosen, &process);
}

/* A thread outside the recorder's namespace has no id, and neither has an idle CPU. */
__noinline int is_wanted(unsigned long task_address)
{
	const struct task_struct *task = (const struct task_struct *)task_address;
	if (state.cgroup && !is_in_cgroup(task))
		return false;
	if (state.process_group &&
	    recorders_id((unsigned long)BPF_CORE_READ(task, signal, pids[PROCESS_GROUP_ID])) !=
		    state.process_group)
		return false;
	return (!state.has_images || runs_image(task)) &&
	       (!BPF_CORE_READ(task, pid) || pid_of(task));
}

/* The verifier lets only a plain number into a function that is not static. */
static __always_inline bool passes_filters(const struct task_struct *task)
{
	unsigned long address = 0;
	if (!may_be_machine || !state.is_machine)
		return true;
	bpf_probe_read_kernel(&address, sizeof(address), &task);
	return is_wanted(address);
}
