/*
 * The few parts of the kernel that the sampler uses. libbpf finds the fields' real offsets when it
 * loads the program, so building needs nothing of the kernel that will run it.
 *
 * Read a pointer with BPF_CORE_READ(). For one that is read directly, the verifier searches all of
 * the kernel's types by name, several times on each path, and each search takes a millisecond.
 */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>

#define TASK_RUNNING 0
#define TASK_UNINTERRUPTIBLE 2
#define TASK_IS_EXITING 4
#define TASK_IS_KERNEL_THREAD 0x200000
#define PROCESS_GROUP_ID 2
#define INTERRUPTS_WHEN_THROTTLED (~0ULL)

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct ns_common {
	unsigned int inum;
};

struct pid_namespace {
	struct ns_common ns;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct inode {
	unsigned long i_ino;
	long long i_size;
};

struct file {
	struct inode *f_inode;
};

struct vm_area_struct {
	unsigned long vm_start;
	unsigned long vm_pgoff;
	struct file *vm_file;
};

struct kernfs_node {
	unsigned long long id;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
};

struct cgroup {
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
};

struct css_set {
	struct cgroup *dfl_cgrp;
};

struct signal_struct {
	struct pid *pids[PROCESS_GROUP_ID + 1];
};

struct mm_struct {
	struct file *exe_file;
	unsigned long start_code;
	unsigned long start_stack;
	unsigned long arg_start;
	unsigned long arg_end;
	unsigned long stack_vm; /* in pages */
};

struct list_head {
	struct list_head *next;
};

struct sched_entity {
	unsigned long long sum_exec_runtime;
};

struct perf_event_context {
	struct list_head event_list;
};

struct uprobe_task {
	unsigned long vaddr;
	unsigned long xol_vaddr;
};

struct task_struct {
	unsigned int __state; /* NOLINT(bugprone-reserved-identifier): the kernel's name */
	unsigned int flags;
	int pid;
	unsigned int in_iowait : 1;
	char comm[16];
	unsigned long long start_time;
	struct css_set *cgroups;
	struct signal_struct *signal;
	struct mm_struct *mm;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	unsigned long sas_ss_sp;
	unsigned long sas_ss_size;
	struct sched_entity se;
	struct uprobe_task *utask;
	struct perf_event_context *perf_event_ctxp;
};

struct task_struct___with_two_contexts {
	struct perf_event_context *perf_event_ctxp[2];
};

struct perf_event_attr {
	unsigned long long sig_data;
};

struct hw_perf_event {
	unsigned long long interrupts;
};

struct perf_event {
	struct perf_event_attr attr;
	struct hw_perf_event hw;
	struct list_head event_entry;
	struct bpf_prog *prog;
};

struct bpf_perf_event_data_kern {
	struct perf_event *event;
};

struct bpf_iter__task {
	struct task_struct *task;
};

#pragma clang attribute pop
