/* The part of processor.h that is particular to AArch64. */
#pragma once

#define RED_ZONE_SIZE 0
#define FUTEX_CALL 98
#define STATE_EXCEPTION_LEVEL 0xf
#define STATE_IS_32_BIT 0x10
#define MAX_INSTRUCTION_SIZE 4

/* Such a frame is larger where the vectors are. */
#define SIGNAL_FRAME_PHASE 0
#define SIGNAL_FRAME_ALIGNMENT 16
#define SIGNAL_FRAME_MIN_DEPTH 4688
#define SIGNAL_FRAME_STACK_BASE 144
#define SIGNAL_FRAME_SP 560

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct thread_struct {
	struct {
		unsigned long tp_value;
	} uw;
};

struct task_struct___of_processor {
	struct thread_struct thread;
	void *robust_list;
};

#pragma clang attribute pop

struct event_context {
	unsigned long x[31];
	unsigned long sp, pc, pstate;
	unsigned long period;
};

static __always_inline bool interrupted_user(const struct event_context *context)
{
	return !(context->pstate & STATE_EXCEPTION_LEVEL);
}

static __always_inline unsigned long interrupted_pc(const struct event_context *context)
{
	return context->pc;
}

static __always_inline struct user_place place_of(struct task_struct *task)
{
	struct {
		unsigned long sp, pc, pstate, orig_x0;
		int syscallno;
	} saved;
	READ_REGISTERS(&saved, task, sp);
	return (struct user_place){ .pc = saved.pc,
				    .sp = saved.sp,
				    .call = saved.syscallno,
				    .is_32_bit = saved.pstate & STATE_IS_32_BIT };
}

static __always_inline void set_pc(struct sampler_registers *registers, unsigned long pc)
{
	registers->pc = pc;
}

static __always_inline void read_futex_call(struct task_struct *task, struct sampler_wake *wake)
{
	READ_REGISTERS(&wake->futex, task, orig_x0);
	READ_REGISTERS(&wake->futex_operation, task, x[1]);
}

/* A program sets the register itself, and the kernel notes it only when the thread leaves its CPU.
 */
static __always_inline unsigned long thread_pointer_of(const struct task_struct *task)
{
	return ((const struct task_struct___of_processor *)task)->thread.uw.tp_value;
}

/*
 * So a main thread may still have the pointer of the program before its exec. But it has told the
 * kernel of its list of robust mutexes, whose head lies within its descriptor.
 */
static __always_inline unsigned long descriptor_of(const struct task_struct *task)
{
	unsigned long head = (unsigned long)BPF_CORE_READ(
		(const struct task_struct___of_processor *)task, robust_list);
	return head && task == BPF_CORE_READ(task, group_leader) ? head : thread_pointer_of(task);
}

static __always_inline unsigned long distance_past_breakpoint(unsigned long pc)
{
	return 0;
}

/* BPF has no barriers, but an atomic operation that fetches is a full one. */
static __always_inline unsigned long load_acquire(unsigned long *word)
{
	return __sync_fetch_and_add(word, 0);
}

static __always_inline void store_release(unsigned long *word, unsigned long value)
{
	__sync_lock_test_and_set(word, value);
}
