/* The part of spans.bpf.c that is particular to AArch64. */
#pragma once

#define CALL_PUSHED_SIZE 0
#define JMP_BUF_SP 104
#define AT_RANDOM 25
#define MAX_AUXILIARY_WORDS 44

struct mm_struct___with_auxv {
	unsigned long saved_auxv[MAX_AUXILIARY_WORDS];
} __attribute__((preserve_access_index));

/* A function has checked its signature by the time that it jumps away. */
static __always_inline unsigned long return_address_of(const struct sampler_registers *registers)
{
	return registers->x[30];
}

static __always_inline unsigned long first_argument_of(const struct sampler_registers *registers)
{
	return registers->x[0];
}

static __always_inline unsigned long goroutine_of(const struct sampler_registers *registers)
{
	return registers->x[28];
}

/* Go has always kept it in that register. */
static __always_inline unsigned long goroutine_of_thread(const struct task_struct *task)
{
	return 0;
}

/* glibc keeps its guard in a variable, and has it from the random bytes that the kernel gave. */
static __always_inline unsigned long unscramble(unsigned long word, const struct task_struct *task)
{
	const struct mm_struct___with_auxv *memory = (const void *)BPF_CORE_READ(task, mm);
	const unsigned long *vector = __builtin_preserve_access_index(&memory->saved_auxv[0]);
#pragma clang loop unroll(disable)
	for (int i = 0; i < MAX_AUXILIARY_WORDS; i += 2) {
		unsigned long entry[2] = { 0 };
		bpf_probe_read_kernel(entry, sizeof(entry), vector + i);
		if (entry[0] == AT_RANDOM)
			return word ^ read_word(entry[1] + sizeof(long));
	}
	return 0;
}
