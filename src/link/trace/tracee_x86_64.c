#include "link/trace/tracee.h"

bool tracee_load_registers(struct tracee *tracee)
{
	return !ptrace(PTRACE_GETREGS, tracee->tid, 0, &tracee->registers);
}

bool tracee_store_registers(const struct tracee *tracee)
{
	return !ptrace(PTRACE_SETREGS, tracee->tid, 0, &tracee->registers);
}

uint64_t tracee_thread_pointer(const struct tracee *tracee)
{
	return tracee->registers.fs_base;
}

bool tracee_is_in_call(const struct tracee *tracee)
{
	return (long)tracee->registers.orig_rax >= 0;
}

long tracee_restarted_call(const struct tracee *tracee)
{
	return tracee_result(tracee) < 0 ? (long)tracee->registers.orig_rax : -1;
}

/* The kernel goes by the code in the result, which it has yet to look at. */
void tracee_expect_signal(struct tracee *tracee, int signal)
{
}
