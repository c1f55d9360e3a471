#include "injected/shared/filters.h"

#include <linux/seccomp.h>
#include <sys/syscall.h>

#include "injected/shared/system.h"

struct filters filters;

bool filters_append(struct filters *all, const struct sock_filter *program, uint32_t length)
{
	all->are_in_force = true;
	all->count++;
	if (length >= FILTERS_MAX_INSTRUCTIONS - all->length) {
		all->has_unknown = true;
		return false;
	}
	struct sock_filter *end = all->instructions + all->length;
	*end++ = (struct sock_filter){ .k = length };
	for (uint32_t i = 0; i < length; i++)
		end[i] = program[i];
	__atomic_store_n(&all->length, all->length + 1 + length, __ATOMIC_SEQ_CST);
	return true;
}

void filters_add(const struct sock_filter *program, uint32_t length)
{
	static const struct sock_filter refuse_all = BPF_STMT(BPF_RET, SECCOMP_RET_KILL_THREAD);
	filters_append(&filters, program ?: &refuse_all, program ? length : 1);
}

void filters_remove_last(uint32_t length)
{
	__atomic_store_n(&filters.length, length, __ATOMIC_SEQ_CST);
	filters.count--;
}

void filters_check_count(int64_t count)
{
	if (count > filters.count)
		filters.has_unknown = filters.are_in_force = true;
}

struct machine {
	uint32_t a;
	uint32_t x;
	uint32_t memory[BPF_MEMWORDS];
	union {
		struct seccomp_data call;
		uint32_t words[sizeof(struct seccomp_data) / sizeof(uint32_t)];
	};
};

static uint32_t load(const struct machine *machine, struct sock_filter instruction)
{
	switch (BPF_MODE(instruction.code)) {
	case BPF_ABS:
		return machine->words[instruction.k / sizeof(uint32_t) % LENGTH_OF(machine->words)];
	case BPF_MEM:
		return machine->memory[instruction.k % BPF_MEMWORDS];
	case BPF_LEN:
		return sizeof(machine->call);
	default:
		return instruction.k;
	}
}

static uint32_t calculate(unsigned operation, uint32_t a, uint32_t b)
{
	switch (operation) {
	case BPF_ADD:
		return a + b;
	case BPF_SUB:
		return a - b;
	case BPF_MUL:
		return a * b;
	case BPF_DIV:
		return a / b;
	case BPF_OR:
		return a | b;
	case BPF_AND:
		return a & b;
	case BPF_XOR:
		return a ^ b;
	case BPF_LSH:
		return a << b % 32;
	case BPF_RSH:
		return a >> b % 32;
	default:
		return -a;
	}
}

static uint32_t jump_distance(struct sock_filter instruction, uint32_t a, uint32_t b)
{
	unsigned test = BPF_OP(instruction.code);
	if (test == BPF_JA)
		return instruction.k;
	bool holds = test == BPF_JEQ   ? a == b
		     : test == BPF_JGT ? a > b
		     : test == BPF_JGE ? a >= b
				       : a & b;
	return holds ? instruction.jt : instruction.jf;
}

/* Jumps go only forwards, so any program ends. One that the kernel would refuse kills. */
static uint32_t run(struct machine *machine, const struct sock_filter *program, uint64_t length)
{
	machine->a = machine->x = 0;
	for (uint64_t at = 0; at < length; at++) {
		struct sock_filter instruction = program[at];
		uint32_t operand = BPF_SRC(instruction.code) == BPF_X ? machine->x : instruction.k;
		switch (BPF_CLASS(instruction.code)) {
		case BPF_LD:
			machine->a = load(machine, instruction);
			break;
		case BPF_LDX:
			machine->x = load(machine, instruction);
			break;
		case BPF_ST:
			machine->memory[instruction.k % BPF_MEMWORDS] = machine->a;
			break;
		case BPF_STX:
			machine->memory[instruction.k % BPF_MEMWORDS] = machine->x;
			break;
		case BPF_ALU:
			if (BPF_OP(instruction.code) == BPF_DIV && !operand)
				return SECCOMP_RET_KILL_THREAD;
			machine->a = calculate(BPF_OP(instruction.code), machine->a, operand);
			break;
		case BPF_JMP:
			at += jump_distance(instruction, machine->a, operand);
			break;
		case BPF_RET:
			return BPF_RVAL(instruction.code) == BPF_A ? machine->a : instruction.k;
		default:
			if (BPF_MISCOP(instruction.code) == BPF_TAX)
				machine->x = machine->a;
			else
				machine->a = machine->x;
		}
	}
	return SECCOMP_RET_KILL_THREAD;
}

static bool is_needed_by_c_library(long number)
{
	static const short numbers[] = { SYS_futex,	  SYS_mmap,	SYS_munmap,
					 SYS_mremap,	  SYS_mprotect, SYS_madvise,
					 SYS_getpid,	  SYS_gettid,	SYS_rt_sigprocmask,
					 SYS_rt_sigreturn };
	for (size_t i = 0; i < LENGTH_OF(numbers); i++) {
		if (numbers[i] == number)
			return true;
	}
	return false;
}

uint32_t filters_judge(const struct sock_filter *program, uint32_t length, long number,
		       const long arguments[6], uint64_t address)
{
	struct machine machine = { .call = { .nr = (int)number,
					     .arch = SYSTEM_AUDIT_ARCHITECTURE,
					     .instruction_pointer = address } };
	for (size_t i = 0; i < LENGTH_OF(machine.call.args); i++)
		machine.call.args[i] = arguments[i];
	return run(&machine, program, length);
}

bool filters_is_consent(uint32_t verdict)
{
	uint32_t action = verdict & SECCOMP_RET_ACTION_FULL;
	return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG;
}

bool filters_allow_at(const struct filters *all, long number, const long arguments[6],
		      uint64_t address)
{
	if (all->has_unknown && !is_needed_by_c_library(number))
		return false;
	uint64_t end = __atomic_load_n(&all->length, __ATOMIC_SEQ_CST);
	for (uint64_t at = 0; at < end; at += 1 + (uint64_t)all->instructions[at].k) {
		uint32_t length = all->instructions[at].k;
		if (!filters_is_consent(filters_judge(all->instructions + at + 1,
						      length < end - at ? length : 0, number,
						      arguments, address)))
			return false;
	}
	return true;
}

bool filters_allow(long number, const long arguments[6])
{
	return filters_allow_at(&filters, number, arguments, (uint64_t)filters_allow);
}
