/*
 * By the time that a thread stops, this kernel has forgotten which call it was in. A call that is
 * to start again has been wound back to its instruction, and the kind of its restart is out of our
 * sight, so it is worked out from the call. Any other has its result in place of its first
 * argument.
 */
#include <errno.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <ucontext.h>
#include <unistd.h>

#include "link/trace/interrupted_call.h"
#include "link/trace/machine_code.h"
#include "link/trace/spare_code.h"
#include "os/proc_files.h"

#define WRAPPER_END_LENGTH 24
#define RETURN 0xd65f03c0
#define CHECK_MASK 0xff8003ff
#define CHECK 0xb100001f /* cmn x0, #error */
#define MAX_SIGNAL_FRAME_SIZE (16 << 10)
#define CONTINUATION_SIZE (4 * 4 + 3 * CODE_LOAD_MAX_SIZE + CODE_JUMP_MAX_SIZE)

static long number_of(const struct tracee *thread)
{
	return (int)thread->registers.regs[CODE_NUMBER];
}

static enum restart kind_of_restart(const struct tracee *thread)
{
	int operation = (int)thread->registers.regs[1] & FUTEX_CMD_MASK;
	switch (number_of(thread)) {
	case SYS_futex:
		if (operation != FUTEX_WAIT && operation != FUTEX_WAIT_BITSET)
			return RESTART_NONE;
		return thread->registers.regs[3] ? RESTART_UNLESS_HANDLED : RESTART_IF_ALLOWED;
	case SYS_clone:
	case SYS_clone3:
	case SYS_execve:
	case SYS_execveat:
	case SYS_ptrace:
		return RESTART_NONE; /* no handler keeps these from starting again */
	case SYS_clock_nanosleep:
	case SYS_epoll_pwait:
	case SYS_epoll_pwait2:
	case SYS_io_pgetevents:
	case SYS_msgrcv:
	case SYS_msgsnd:
	case SYS_nanosleep:
	case SYS_ppoll:
	case SYS_pselect6:
	case SYS_restart_syscall:
	case SYS_rt_sigsuspend:
		return RESTART_UNLESS_HANDLED;
	default:
		return RESTART_IF_ALLOWED;
	}
}

/*
 * The kernel still has it, but tells it only at a stop before a call, so for a moment ours is
 * marked as one. /proc would tell it if we set the call's number, but newer kernels then overwrite
 * it.
 */
static bool find_first_argument(const struct tracee *thread, uint64_t *argument)
{
	siginfo_t real;
	siginfo_t before_call = { .si_signo = SIGTRAP,
				  .si_code = SIGTRAP | PTRACE_EVENT_SECCOMP << 8 };
	struct __ptrace_syscall_info call = { 0 };
	if (ptrace(PTRACE_GETSIGINFO, thread->tid, 0, &real) ||
	    ptrace(PTRACE_SETSIGINFO, thread->tid, 0, &before_call))
		return false;
	ptrace(PTRACE_GET_SYSCALL_INFO, thread->tid, sizeof(call), &call);
	ptrace(PTRACE_SETSIGINFO, thread->tid, 0, &real);
	*argument = call.seccomp.args[0];
	return call.op == PTRACE_SYSCALL_INFO_SECCOMP;
}

/* For PTRACE_GET_SYSCALL_INFO. */
const char *interrupted_call_obstacle(void)
{
	struct utsname system;
	uname(&system);
	return strverscmp(system.release, "5.3") < 0
		       ? "on AArch64 that takes Linux 5.3; start the program under tally"
		       : NULL;
}

static bool is_descriptor_of(const struct tracee *thread, uint64_t fd, const char *kind)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/fd/%d", thread->tid, (int)fd);
	g_autofree char *target = g_file_read_link(path, NULL);
	return target && g_str_has_prefix(target, kind);
}

/* Whether a mere stop makes this call fail, with this first argument. */
static bool fails_by_stop(const struct tracee *thread, uint64_t first)
{
	switch (number_of(thread)) {
	case SYS_epoll_pwait:
	case SYS_epoll_pwait2:
		return is_descriptor_of(thread, first, "anon_inode:[eventpoll]");
	case SYS_io_uring_enter:
		return is_descriptor_of(thread, first, "anon_inode:[io_uring]");
	case SYS_accept:
	case SYS_accept4:
	case SYS_connect:
	case SYS_read:
	case SYS_readv:
	case SYS_recvfrom:
	case SYS_recvmmsg:
	case SYS_recvmsg:
	case SYS_sendfile:
	case SYS_sendmmsg:
	case SYS_sendmsg:
	case SYS_sendto:
	case SYS_write:
	case SYS_writev:
		return is_descriptor_of(thread, first, "socket:"); /* with a timeout */
	case SYS_io_getevents:
	case SYS_rt_sigtimedwait:
		return proc_files_read_memory(thread->tid, first, &(char){ 0 }, 1);
	case SYS_semop:
	case SYS_semtimedop:
		return first <= INT32_MAX;
	default:
		return false;
	}
}

/* Then the frame of the handler that has just returned is still there, with the same registers. */
static bool may_come_from_handler(const struct tracee *thread)
{
	const size_t step = 4096;
	g_autofree char *below = g_malloc(MAX_SIGNAL_FRAME_SIZE);
	size_t size = MAX_SIGNAL_FRAME_SIZE;
	while (size && !proc_files_read_memory(thread->tid, tracee_sp(thread) - size, below, size))
		size -= step;
	return memmem(below, size, &thread->registers, offsetof(struct user_regs_struct, pstate));
}

static bool is_seen(const struct tracee *thread, uint64_t first, const struct seen_call *seen)
{
	return seen && number_of(thread) == seen->number && first == seen->first_argument;
}

static void wind_back(struct tracee *thread, uint64_t instruction, uint64_t first)
{
	thread->registers.regs[0] = first;
	thread->registers.pc = instruction;
	thread->restart = RESTART_UNLESS_HANDLED;
}

/*
 * A thread that was not seen to wait was running a moment ago, so a signal may as well come before
 * its call. The return from a handler that has ended a call looks just like the end of that call,
 * but leaves any value as the first argument. So that of an unseen call must make sense.
 */
bool interrupted_call_restart(struct tracee *thread, const struct seen_call *seen)
{
	if (tracee_restarted_call(thread) >= 0) {
		bool is_same = is_seen(thread, thread->registers.regs[0], seen);
		if (is_same)
			thread->restart = kind_of_restart(thread);
		return is_same;
	}
	uint64_t first;
	if (!tracee_is_in_call(thread) || (!seen && tracee_result(thread) != -EINTR) ||
	    !find_first_argument(thread, &first))
		return false;
	bool is_same = is_seen(thread, first, seen);
	if (tracee_result(thread) == -EINTR && fails_by_stop(thread, first) &&
	    (is_same || !may_come_from_handler(thread))) {
		wind_back(thread, tracee_pc(thread) - CODE_SYSTEM_CALL_SIZE, first);
		tracee_store_registers(thread);
	}
	return is_same;
}

bool interrupted_call_is_restarted(const struct tracee *thread)
{
	return thread->restart == RESTART_UNLESS_HANDLED;
}

bool interrupted_call_is_in_wrapper(const struct tracee *thread)
{
	uint32_t code[WRAPPER_END_LENGTH];
	uint64_t after = tracee_pc(thread) + (thread->restart ? CODE_SYSTEM_CALL_SIZE : 0);
	if (!proc_files_read_memory(thread->tid, after, code, sizeof(code)))
		return false;
	bool is_checked = (code[0] & CHECK_MASK) == CHECK || (code[1] & CHECK_MASK) == CHECK;
	for (size_t i = 0; i < (is_checked ? WRAPPER_END_LENGTH : 1); i++) {
		if (code[i] == RETURN)
			return true;
	}
	return false;
}

void interrupted_call_continue(pid_t pid, struct tracee *thread, const struct seen_call *seen,
			       int64_t done)
{
	unsigned long long *registers = thread->registers.regs;
	/* One that is wound back has transferred nothing, and `done` is its descriptor. */
	if (tracee_restarted_call(thread) >= 0)
		return;
	struct machine_code code = { .address = spare_code_find(pid, CONTINUATION_SIZE,
								tracee_pc(thread)) };
	/* A wrapper can spare the register that a far jump takes. */
	if (!code.address && interrupted_call_is_in_wrapper(thread))
		code.address = spare_code_find(pid, CONTINUATION_SIZE, 0);
	code_add_instruction(&code, CODE_SYSTEM_CALL);
	code_add_instruction(&code, 0x8aa0fc00); /* bic x0, x0, x0, asr #63 */
	code_load(&code, 1, done);
	code_add_instruction(&code, 0x8b010000); /* add x0, x0, x1 */
	code_load(&code, 1, registers[1]);
	code_load(&code, 2, registers[2]);
	code_jump_anywhere(&code, tracee_pc(thread));
	if (!code.address || !proc_files_write_memory(pid, code.address, code.bytes, code.size))
		return;
	wind_back(thread, code.address, seen->first_argument);
	registers[1] += done;
	registers[2] -= done;
}
