/* The part of processor.h that is particular to x86-64. */
#pragma once

#define RED_ZONE_SIZE 128
#define FUTEX_CALL 202
#define USER_32_BIT_CODE_SEGMENT 0x23
#define BREAKPOINT 0xcc
#define MAX_INSTRUCTION_SIZE 15

/* Such frames start 56 past a multiple of 64. */
#define SIGNAL_FRAME_PHASE 56
#define SIGNAL_FRAME_ALIGNMENT 64
#define SIGNAL_FRAME_MIN_DEPTH 64
#define SIGNAL_FRAME_STACK_BASE 24
#define SIGNAL_FRAME_SP 168

struct thread_struct {
	unsigned long fsbase;
} __attribute__((preserve_access_index));

struct task_struct___of_processor {
	struct thread_struct thread;
} __attribute__((preserve_access_index));

struct event_context {
	struct sampler_registers interrupted;
	unsigned long period;
};

static __always_inline bool interrupted_user(const struct event_context *context)
{
	return context->interrupted.cs & 3;
}

static __always_inline unsigned long interrupted_pc(const struct event_context *context)
{
	return context->interrupted.ip;
}

static __always_inline struct user_place place_of(struct task_struct *task)
{
	struct {
		unsigned long orig_ax, ip, cs, flags, sp;
	} saved;
	READ_REGISTERS(&saved, task, orig_ax);
	return (struct user_place){ .pc = saved.ip,
				    .sp = saved.sp,
				    .call = (long)saved.orig_ax,
				    .is_32_bit =
					    (unsigned short)saved.cs == USER_32_BIT_CODE_SEGMENT };
}

static __always_inline void set_pc(struct sampler_registers *registers, unsigned long pc)
{
	registers->ip = pc;
}

static __always_inline void read_futex_call(struct task_struct *task, struct sampler_wake *wake)
{
	READ_REGISTERS(&wake->futex, task, di);
	READ_REGISTERS(&wake->futex_operation, task, si);
}

static __always_inline unsigned long thread_pointer_of(const struct task_struct *task)
{
	return ((const struct task_struct___of_processor *)task)->thread.fsbase;
}

static __always_inline unsigned long descriptor_of(const struct task_struct *task)
{
	return thread_pointer_of(task);
}

/* How far past a probe's breakpoint a thread stands that the kernel has stopped at `pc`. */
static __always_inline unsigned long distance_past_breakpoint(unsigned long pc)
{
	unsigned char previous = 0;
	bpf_probe_read_user(&previous, sizeof(previous), (const void *)(pc - 1));
	return previous == BREAKPOINT;
}

/* The processor keeps loads in order, and stores too. Only the compiler must be held to that. */
static __always_inline unsigned long load_acquire(unsigned long *word)
{
	unsigned long value = *(volatile unsigned long *)word;
	asm volatile("" : : : "memory");
	return value;
}

static __always_inline void store_release(unsigned long *word, unsigned long value)
{
	asm volatile("" : : : "memory");
	*(volatile unsigned long *)word = value;
}
