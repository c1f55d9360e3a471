/* The part of spans.bpf.c that is particular to x86-64. */
#pragma once

#define CALL_PUSHED_SIZE 8
#define JMP_BUF_SP 48
#define POINTER_GUARD 0x30

static __always_inline unsigned long return_address_of(const struct sampler_registers *registers)
{
	return read_word(registers->sp);
}

static __always_inline unsigned long first_argument_of(const struct sampler_registers *registers)
{
	return registers->di;
}

static __always_inline unsigned long goroutine_of(const struct sampler_registers *registers)
{
	return registers->r14;
}

static __always_inline unsigned long goroutine_of_thread(const struct task_struct *task)
{
	return read_word(thread_pointer_of(task) - sizeof(long));
}

static __always_inline unsigned long unscramble(unsigned long word, const struct task_struct *task)
{
	return (word >> 17 | word << 47) ^ read_word(thread_pointer_of(task) + POINTER_GUARD);
}
