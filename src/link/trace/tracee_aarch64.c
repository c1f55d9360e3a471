#include <elf.h>
#include <errno.h>
#include <sys/uio.h>

#include "link/trace/machine_code.h"
#include "link/trace/tracee.h"
#include "os/proc_files.h"

size_t tracee_read_set(const struct tracee *tracee, long type, void *bytes, size_t size)
{
	struct iovec room = { .iov_base = bytes, .iov_len = size };
	return ptrace(PTRACE_GETREGSET, tracee->tid, type, &room) ? 0 : room.iov_len;
}

bool tracee_write_set(const struct tracee *tracee, long type, const void *bytes, size_t size)
{
	struct iovec room = { .iov_base = (void *)bytes, .iov_len = size };
	return !ptrace(PTRACE_SETREGSET, tracee->tid, type, &room);
}

bool tracee_set_call(const struct tracee *tracee, int number)
{
	return tracee_write_set(tracee, NT_ARM_SYSTEM_CALL, &number, sizeof(number));
}

/* A 32-bit thread's set ends before the stack pointer and the program counter, which stay 0. */
bool tracee_load_registers(struct tracee *tracee)
{
	struct user_regs_struct now = { 0 };
	if (!tracee_read_set(tracee, NT_PRSTATUS, &now, sizeof(now)))
		return false;
	if (now.pc != tracee->registers.pc || now.sp != tracee->registers.sp)
		tracee->restart = RESTART_NONE;
	tracee->registers = now;
	return true;
}

bool tracee_store_registers(const struct tracee *tracee)
{
	return tracee_write_set(tracee, NT_PRSTATUS, &tracee->registers, sizeof(tracee->registers));
}

uint64_t tracee_thread_pointer(const struct tracee *tracee)
{
	uint64_t pointer = 0;
	tracee_read_set(tracee, NT_ARM_TLS, &pointer, sizeof(pointer));
	return pointer;
}

uint32_t tracee_instruction_at(const struct tracee *tracee, uint64_t address)
{
	uint32_t instruction;
	return proc_files_read_memory(tracee->tid, address, &instruction, sizeof(instruction))
		       ? instruction
		       : 0;
}

long tracee_restarted_call(const struct tracee *tracee)
{
	return tracee_instruction_at(tracee, tracee_pc(tracee)) == CODE_SYSTEM_CALL
		       ? (int)tracee->registers.regs[CODE_NUMBER]
		       : -1;
}

bool tracee_is_in_call(const struct tracee *tracee)
{
	return tracee_restarted_call(tracee) >= 0 ||
	       tracee_instruction_at(tracee, tracee_pc(tracee) - CODE_SYSTEM_CALL_SIZE) ==
		       CODE_SYSTEM_CALL;
}

void tracee_expect_signal(struct tracee *tracee, int signal)
{
	if (!tracee->restart || !tracee_load_registers(tracee) ||
	    tracee->restart != RESTART_UNLESS_HANDLED ||
	    !(proc_files_caught_signals(tracee->tid) >> (signal - 1) & 1))
		return;
	tracee->restart = RESTART_NONE;
	tracee->registers.regs[0] = -EINTR;
	tracee_go_to(tracee, tracee_pc(tracee) + CODE_SYSTEM_CALL_SIZE);
}
