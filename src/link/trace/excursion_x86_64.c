#include <sys/syscall.h>

#include "link/trace/excursion.h"

const char *excursion_obstacle(const struct tracee *thread)
{
	return thread->registers.cs == TRACEE_CODE_SEGMENT_64
		       ? NULL
		       : "it is a 32-bit program, and the agent is for x86-64";
}

bool excursion_needs_restart(const struct tracee *thread)
{
	return false;
}

bool excursion_needs_all_stopped(void)
{
	return false;
}

/* The general registers say all, even how an interrupted call is to start again. */
void excursion_begin(struct excursion *excursion, const struct filters *seccomp)
{
}

static struct machine_code code_at(const struct excursion *excursion, uint64_t place)
{
	struct user_regs_struct to = excursion->thread->registers;
	long restart = (long)to.orig_rax < 0 ? 0 : -(long)to.rax;
	if (restart >= RESTART_IF_ALLOWED && restart <= RESTART_BY_OWN_CALL) {
		to.rax = restart == RESTART_BY_OWN_CALL ? SYS_restart_syscall : to.orig_rax;
		to.rip -= CODE_SYSTEM_CALL_SIZE;
	}
	struct machine_code code = { .address = place };
	CODE_ADD(&code, 0x0f, 0x05); /* syscall */
	code_load(&code, CODE_RAX, to.rax);
	code_load(&code, CODE_RCX, to.rcx);
	code_load(&code, CODE_RDX, to.rdx);
	code_load(&code, CODE_RSI, to.rsi);
	code_load(&code, CODE_RDI, to.rdi);
	code_load(&code, CODE_R8, to.r8);
	code_load(&code, CODE_R9, to.r9);
	code_load(&code, CODE_R10, to.r10);
	code_load(&code, CODE_R11, to.r11);
	code_jump_far(&code, to.rip);
	return code;
}

bool excursion_make_code(struct excursion *excursion, struct machine_code *code)
{
	*code = code_at(excursion, code->address);
	return true;
}

size_t excursion_code_size(const struct excursion *excursion)
{
	return code_at(excursion, 0).size;
}

uint64_t excursion_home(const struct excursion *excursion)
{
	return 0;
}

void excursion_set_call(struct excursion *excursion, uint64_t place, long number,
			const long arguments[6])
{
	struct tracee away = *excursion->thread;
	away.registers.rax = number;
	away.registers.orig_rax = -1;
	for (int index = 0; index < 6; index++)
		*tracee_argument(&away, index) = arguments[index];
	tracee_go_to(&away, place);
}

/* From a stop in the kernel's handling of signals, an interrupted call resumes rightly. */
bool excursion_end(struct excursion *excursion, bool is_at_end_of_call)
{
	return tracee_store_registers(excursion->thread);
}
