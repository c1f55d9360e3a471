/* What the kernel says of a process's life, which any user may ask about any process. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define PROC_NAME_LENGTH 15

struct proc_status {
	char name[PROC_NAME_LENGTH + 1];
	char state; /* its letter, such as R */
	pid_t parent;
	uint32_t thread_count;
	int64_t started;	 /* in nanoseconds since the boot; tells a reused pid apart */
	int64_t cpu_time;	 /* in nanoseconds, but only whole clock ticks */
	int64_t resident;	 /* in bytes, and only roughly */
	bool is_ending;		 /* it runs no more code of its own */
	bool is_kernels;	 /* a thread of the kernel's own */
	bool is_in_exec;	 /* the old program is gone, and the new one is not there yet */
	uint64_t start_of_stack; /* 0 if we may not know, as is the next */
	uint64_t start_of_environment;
};

/* Fails if there is no such process or thread. */
bool proc_status_read(pid_t id, struct proc_status *status);

/* The same, with the times of that thread alone. */
bool proc_status_read_thread(pid_t pid, pid_t tid, struct proc_status *status);

/* Of all its threads, in nanoseconds; 0 once it has gone. */
int64_t proc_status_cpu_time(pid_t pid);

/* As pid_t. With a `thread_count` of 1 only the first thread is asked, which is faster. */
GArray *proc_status_children(pid_t pid, uint32_t thread_count);
