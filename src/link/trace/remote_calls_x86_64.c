#include "link/trace/remote_calls.h"

#include <errno.h>
#include <linux/rseq.h>

#include "link/trace/code_x86_64.h"
#include "link/trace/spare_code.h"
#include "os/clock.h"
#include "os/proc_files.h"

#define PATIENCE (2 * NS_PER_SECOND)
#define MAX_SIGNALS_IN_A_ROW 1000
#define CODE_SEGMENT_64 0x33
#define GET_RSEQ_CONFIGURATION 0x420f

/* The kernel would abort such a sequence as the thread resumes, but not once it has been elsewhere.
 */
static void abort_restartable_sequence(struct tracee *thread)
{
	uint64_t configuration[3] = { 0 };
	uint64_t address;
	struct rseq_cs sequence;
	if (syscall(SYS_ptrace, GET_RSEQ_CONFIGURATION, thread->tid, sizeof(configuration),
		    configuration) > 0 &&
	    proc_files_read_memory(thread->tid, *configuration + offsetof(struct rseq, rseq_cs),
				   &address, sizeof(address)) &&
	    proc_files_read_memory(thread->tid, address, &sequence, sizeof(sequence)) &&
	    thread->registers.rip - sequence.start_ip < sequence.post_commit_offset)
		thread->registers.rip = sequence.abort_ip;
}

static struct machine_code call_and_resume(struct user_regs_struct to)
{
	long restart = (long)to.orig_rax < 0 ? 0 : -(long)to.rax;
	if (restart >= RESTART_IF_ALLOWED && restart <= RESTART_BY_OWN_CALL) {
		to.rax = restart == RESTART_BY_OWN_CALL ? SYS_restart_syscall : to.orig_rax;
		to.rip -= CODE_SYSTEM_CALL_SIZE;
	}
	struct machine_code code = { 0 };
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

static size_t code_size(void)
{
	return call_and_resume((struct user_regs_struct){ 0 }).size;
}

bool remote_calls_init(struct remote_calls *calls, const struct frozen_threads *threads,
		       const struct filters *seccomp, GError **error)
{
	*calls = (struct remote_calls){ .pid = threads->pid, .seccomp = seccomp };
	for (size_t i = 0; i < threads->all->len && !calls->thread; i++) {
		if (frozen_thread_at(threads, i)->is_stopped)
			calls->thread = frozen_thread_at(threads, i);
	}
	if (!calls->thread)
		return error_set(error, EAGAIN, "none of its threads has stopped");
	if (calls->thread->registers.cs != CODE_SEGMENT_64)
		return error_set(error, 0, "it is a 32-bit program, and the agent is for x86-64");
	calls->place = spare_code_find(calls->pid, code_size());
	return calls->place || error_set(error, 0, "its code has no room for a system call");
}

/* From a stop in the kernel's handling of signals, the call that was interrupted resumes rightly.
 */
static bool come_back(struct remote_calls *calls, int signal)
{
	calls->is_away = false;
	return tracee_store_registers(calls->thread) &&
	       tracee_interrupt_again(calls->thread, signal);
}

void remote_calls_deinit(struct remote_calls *calls)
{
	const struct machine_code zeros = { 0 };
	if (calls->place && (!calls->is_away || come_back(calls, 0)))
		proc_files_write_memory(calls->pid, calls->place, zeros.bytes, code_size());
}

bool remote_calls_switch(struct remote_calls *calls, struct tracee *thread)
{
	if (thread != calls->thread && calls->place && calls->is_away && !come_back(calls, 0))
		calls->place = 0;
	/* One that has not come back may still need the instructions. */
	if (!calls->place)
		calls->place = spare_code_find(calls->pid, code_size());
	calls->is_away &= thread == calls->thread;
	calls->thread = thread;
	return calls->place && thread->is_stopped;
}

static bool leave(struct remote_calls *calls)
{
	abort_restartable_sequence(calls->thread);
	struct machine_code code = call_and_resume(calls->thread->registers);
	return calls->is_away =
		       proc_files_write_memory(calls->pid, calls->place, code.bytes, code.size);
}

/* Job control may stop it on the way, and does so again once we let go. */
static enum tracee_stop run_to_next_stop(struct tracee *thread)
{
	enum tracee_stop stop = STOP_INTERRUPT;
	while (stop == STOP_INTERRUPT) {
		ptrace(PTRACE_SYSCALL, thread->tid, 0, 0);
		stop = tracee_wait(thread, clock_now() + PATIENCE);
	}
	return stop;
}

long remote_calls_make(struct remote_calls *calls, long number, const long arguments[6])
{
	if (!filters_allow_at(calls->seccomp, number, arguments,
			      calls->place + CODE_SYSTEM_CALL_SIZE))
		return -ENOSYS;
	struct tracee *thread = calls->thread;
	for (int i = 0; i < MAX_SIGNALS_IN_A_ROW; i++) {
		if (!calls->place || (!calls->is_away && !leave(calls)))
			return -EIO;
		struct user_regs_struct registers = thread->registers;
		registers.rip = calls->place;
		registers.rax = number;
		registers.orig_rax = -1;
		for (int index = 0; index < 6; index++)
			*code_argument(&registers, index) = arguments[index];
		ptrace(PTRACE_SETREGS, thread->tid, 0, &registers);
		enum tracee_stop stop = run_to_next_stop(thread);
		if (stop == STOP_SYSTEM_CALL && run_to_next_stop(thread) == STOP_SYSTEM_CALL &&
		    !ptrace(PTRACE_GETREGS, thread->tid, 0, &registers))
			return (long)registers.rax;
		if (stop != STOP_SIGNAL || !come_back(calls, thread->signal))
			break;
	}
	/* The thread finds its way back by itself, so the instructions must stay. */
	calls->place = 0;
	thread->is_stopped = false;
	return -ESRCH;
}
