/* What the BPF sampler and the recorder share: its settings, and the records in its ring. */
#pragma once

#include <stdbool.h>

#include "injected/python/layout.h"

#if defined(__x86_64__) || defined(BPF_FOR_x86_64)
#include "injected/bpf/registers_x86_64.h"
#else
#include "injected/bpf/registers_aarch64.h"
#endif

/* Memory is copied in pieces of the smallest size that the kernel's pages can have. */
#define SAMPLER_PAGE_SIZE 4096
#define SAMPLER_MAX_KERNEL_FRAMES 127
#define SAMPLER_FRAMES_PER_RECORD 32
#define SAMPLER_SYMBOL_SIZE 640
#define SAMPLER_NAME_SIZE 16
#define SAMPLER_MAX_STACK_SIZE (8 << 20)
#define SAMPLER_WAKING_LEVEL (2UL << 20)

/* A source is one of the recorder's events, the waits, or the wake-ups that end them. */
#define SAMPLER_SOURCE_BITS 5
#define SAMPLER_MAX_SOURCES (1 << SAMPLER_SOURCE_BITS)
#define SAMPLER_WAITS (SAMPLER_MAX_SOURCES - 1)
#define SAMPLER_WAKES (SAMPLER_MAX_SOURCES - 2)
/* Beside its source, the event for CPU time says which of the clocks in young_threads.h it is. */
#define SAMPLER_THREAD_CLOCK SAMPLER_MAX_SOURCES
#define SAMPLER_CPU_CLOCK (SAMPLER_MAX_SOURCES << 1)
#define SAMPLER_COUNTER (SAMPLER_MAX_SOURCES << 2) /* the mark of a hardware event */

struct sampler_state {
	unsigned long ring_size;
	unsigned long kernel_page_size;
	unsigned long pid_namespace;	/* the inode of the recorder's, in which ids are given */
	unsigned long pid_level;	/* its depth, as the sampler last found it */
	unsigned long foreign_limit;	/* bytes to copy of a stack whose top is unknown */
	unsigned long page_budget;	/* stacks with more pages are sampled less often */
	unsigned long thins_floods;	/* so are all, while the reader lags far behind */
	unsigned long youth;		/* the CPU time up to which a thread is young, or 0 */
	unsigned long interrupt_budget; /* in ns; see counters.h */
	/* For a whole machine. A thread must pass each filter that is not 0. */
	unsigned long is_machine;
	unsigned long cgroup; /* its id */
	unsigned long process_group;
	unsigned long has_images;
	unsigned long has_pythons;
	unsigned long lost;
	unsigned long refusals;			/* of any record, by the ring */
	bool is_throttled[SAMPLER_MAX_SOURCES]; /* The recorder clears them. */
	unsigned long wait_period;   /* a thread's shorter waits get one sample for this much */
	unsigned long min_open_wait; /* for visit_thread(), as is the next */
	unsigned long new_target;
	unsigned long periods[SAMPLER_MAX_SOURCES]; /* of tracepoints */
	unsigned long occurrences[SAMPLER_MAX_SOURCES];
	unsigned long paced_intervals[SAMPLER_MAX_SOURCES]; /* in ns, or 0; see pacing.h */
	unsigned long symbol_address; /* the question to name_symbol(), and its answer */
	char symbol[SAMPLER_SYMBOL_SIZE];
};

/* The key of `chosen` and `pythons`: a file by its inode and size, or with a size of 0 a process.
 */
struct sampler_choice {
	unsigned long number;
	unsigned long size;
};

enum sampler_kind {
	SAMPLER_SAMPLE,
	SAMPLER_PAGE,
	SAMPLER_PYTHON,
	SAMPLER_PYTHON_FRAMES,
	SAMPLER_ARGUMENTS, /* in a struct sampler_page */
};

enum sampler_flags {
	SAMPLER_HAS_USER = 1 << 0,
	SAMPLER_IN_KERNEL = 1 << 1,
	SAMPLER_32_BIT = 1 << 2,
	SAMPLER_FOREIGN_STACK = 1 << 3, /* such as a coroutine's: only `foreign_limit` was copied */
	SAMPLER_RING_FULL = 1 << 4,
	SAMPLER_EXITING = 1 << 5,
	SAMPLER_STILL_WAITING = 1 << 6, /* it has no pages */
	SAMPLER_SAME_WAIT =
		1 << 7, /* as in the thread's last such sample; this one is only a head */
	SAMPLER_IDLE = 1 << 8,
	SAMPLER_YOUNG = 1 << 9, /* taken by the clock of the CPU */
	SAMPLER_UNINTERRUPTIBLE = 1 << 10,
	SAMPLER_PREEMPTED = 1 << 11, /* the wait was only for a CPU */
	SAMPLER_OUTSIDE =
		1 << 12, /* a waker that is no target: it has only a name and kernel frames */
	SAMPLER_KERNEL_THREAD = 1 << 13,
};

struct sampler_record {
	unsigned int kind;
	unsigned int stream; /* the CPU, and below it the source, since one can interrupt another */
};

/*
 * A sample is reserved before its parts and committed after them. Its parts are the next
 * `part_count` records in the ring that have its stream.
 */
struct sampler_head {
	struct sampler_record record;
	unsigned long time;
	unsigned int pid;
	unsigned int tid;
	unsigned int flags;
	unsigned int weight; /* how many periods it stands for */
	unsigned int part_count;
	unsigned int kernel_depth;
	unsigned long amount; /* the event's period, or the time blocked */
	unsigned long runnable;
	unsigned long length; /* how long the one wait that was sampled had been blocked */
	unsigned long leaf;   /* where a precise event occurred */
};

/* Of a wake-up, whose sample is of the thread that was running. */
struct sampler_wake {
	unsigned long futex; /* that the woken thread waited on, or 0 */
	/* How long ago the waker's own last wait began and ended, if that was in the same call. */
	unsigned long waker_blocked_ago;
	unsigned long waker_resumed_ago;
	unsigned int futex_operation;
	unsigned int was_for_disk;
	unsigned int waiter_pid;
	unsigned int waiter_tid;
	char waker_name[SAMPLER_NAME_SIZE];
};

struct sampler_sample {
	struct sampler_head head;
	struct sampler_registers registers;
	unsigned long descriptor; /* tells the C library's, if it is still waiting */
	struct sampler_wake wake;
	unsigned long kernel_frames[SAMPLER_MAX_KERNEL_FRAMES];
};

struct sampler_page {
	struct sampler_record record;
	unsigned long address;
	unsigned long size;
	unsigned char bytes[SAMPLER_PAGE_SIZE];
};

/* How the walk along a thread's Python frames ended. The kernel's stack has no room for the rest.
 */
struct sampler_python {
	struct sampler_record record;
	struct python_walk walk;
	unsigned long gil;
	unsigned long record_count;
	unsigned long process_key;
	struct python_runtime runtime;
	struct python_link link;
	struct python_code code;
};

struct sampler_python_frames {
	struct sampler_record record;
	unsigned long count;
	struct python_frame frames[SAMPLER_FRAMES_PER_RECORD];
};
