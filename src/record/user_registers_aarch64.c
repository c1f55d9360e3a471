#include "record/user_registers.h"

#include <string.h>
#include <sys/syscall.h>

#include "injected/bpf/layout.h"

/* The kernel numbers them as DWARF does. */
uint64_t user_registers_perf_mask(void)
{
	return REGISTERS_ALL;
}

struct registers user_registers_from_perf(struct cursor *record)
{
	struct registers registers = { .known = REGISTERS_ALL };
	for (size_t i = 0; i < REGISTER_COUNT; i++)
		registers.value[i] = cursor_u64(record);
	return registers;
}

bool user_registers_have_outlived_stack(const struct registers *registers)
{
	uint64_t call = registers->value[REGISTER_X8];
	return call == SYS_execve || call == SYS_execveat || call == SYS_exit ||
	       call == SYS_exit_group;
}

struct registers user_registers_from_bpf(const struct sampler_registers *saved)
{
	struct registers registers = { .known = REGISTERS_ALL };
	memcpy(registers.value, saved->x, sizeof(saved->x));
	registers.value[REGISTER_SP] = saved->sp;
	registers.value[REGISTER_PC] = saved->pc;
	return registers;
}

struct blocked_call user_registers_call_from_bpf(const struct sampler_registers *saved)
{
	const unsigned long *x = saved->x;
	return (struct blocked_call){ .number = saved->syscallno,
				      .arguments = { saved->orig_x0, x[1], x[2], x[3], x[4],
						     x[5] } };
}
