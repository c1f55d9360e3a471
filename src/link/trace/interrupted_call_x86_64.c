#include <errno.h>
#include <string.h>
#include <sys/syscall.h>

#include "link/trace/interrupted_call.h"
#include "link/trace/machine_code.h"
#include "link/trace/spare_code.h"
#include "os/proc_files.h"

#define WRAPPER_END_SIZE 96

const char *interrupted_call_obstacle(void)
{
	return NULL;
}

bool interrupted_call_restart(struct tracee *thread, const struct seen_call *seen)
{
	struct user_regs_struct *registers = &thread->registers;
	/* The descriptor is gone whatever close() says. */
	if (tracee_is_in_call(thread) && registers->orig_rax != SYS_close &&
	    tracee_result(thread) == -EINTR) {
		registers->rax = -RESTART_UNLESS_HANDLED;
		tracee_store_registers(thread);
	}
	return seen && (long)registers->orig_rax == seen->number;
}

bool interrupted_call_is_restarted(const struct tracee *thread)
{
	return tracee_result(thread) == -RESTART_UNLESS_HANDLED;
}

bool interrupted_call_is_in_wrapper(const struct tracee *thread)
{
	static const uint8_t check[] = { 0x48, 0x3d }; /* cmp $error, %rax */
	static const uint8_t ret = 0xc3;
	uint8_t code[WRAPPER_END_SIZE];
	return proc_files_read_memory(thread->tid, thread->registers.rip, code, sizeof(code)) &&
	       (*code == ret || (memmem(code, sizeof(uint64_t), check, sizeof(check)) &&
				 memchr(code, ret, sizeof(code))));
}

void interrupted_call_continue(pid_t pid, struct tracee *thread, const struct seen_call *seen,
			       int64_t done)
{
	struct user_regs_struct *registers = &thread->registers;
	struct machine_code code = { 0 };
	CODE_ADD(&code, 0x0f, 0x05);	   /* syscall */
	CODE_ADD(&code, 0x48, 0x85, 0xc0); /* test %rax, %rax */
	CODE_ADD(&code, 0x79, 0x02);	   /* jns past the next */
	CODE_ADD(&code, 0x31, 0xc0);	   /* xor %eax, %eax */
	CODE_ADD(&code, 0x48, 0x05);	   /* add $done, %rax */
	code_add_32(&code, done);
	code_load(&code, CODE_RSI, registers->rsi);
	code_load(&code, CODE_RDX, registers->rdx);
	code_jump_far(&code, registers->rip);
	uint64_t place = spare_code_find(pid, code.size, 0);
	if (!place || !proc_files_write_memory(pid, place, code.bytes, code.size))
		return;
	registers->rip = place + CODE_SYSTEM_CALL_SIZE;
	registers->rax = -RESTART_UNLESS_HANDLED;
	registers->rsi += done;
	registers->rdx -= done;
}
