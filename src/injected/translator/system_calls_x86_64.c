#include "injected/translator/system_calls.h"

#include <asm/prctl.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>

#include "injected/shared/confinement.h"
#include "injected/shared/heritage.h"
#include "injected/translator/exec.h"
#include "injected/translator/kept_fds.h"
#include "injected/translator/limits.h"
#include "injected/translator/own_program.h"
#include "injected/translator/placement.h"
#include "injected/translator/recorder.h"
#include "injected/translator/sandbox.h"
#include "injected/translator/sharing.h"
#include "injected/translator/signals.h"
#include "injected/translator/switch.h"

#define FIRST_SHADOW_STACK_REQUEST 0x5001
#define LAST_SHADOW_STACK_REQUEST 0x5005

static long make_memory_call(struct thread_state *thread, long number, const long arguments[6])
{
	if (number == SYS_mmap)
		return placement_map(thread, arguments);
	if (number == SYS_munmap)
		return placement_unmap(thread, arguments);
	return number == SYS_mremap ? placement_remap(thread, arguments)
				    : switch_system_call(thread, number, arguments);
}

/* Before, since the addresses may be another thread's at once; and after, for what ran meanwhile.
 */
static long change_memory(struct thread_state *thread, long number, const long arguments[6])
{
	uint64_t start = arguments[0];
	uint64_t end = start + arguments[1];
	traces_invalidate_range(start, end);
	long result = make_memory_call(thread, number, arguments);
	if (result >= 0 && number != SYS_munmap && number != SYS_mremap)
		traces_invalidate_range(start, end);
	if (result >= 0 && number == SYS_mremap)
		traces_invalidate_range(result, result + arguments[2]);
	return result;
}

static bool discards_content(long advice)
{
	return advice == MADV_DONTNEED || advice == MADV_FREE || advice == MADV_REMOVE;
}

/* A handler that interrupts such a call runs with the call's mask. */
static long wait_with_mask(struct thread_state *thread, long number, const long arguments[6],
			   long mask)
{
	long result = switch_system_call(thread, number, arguments);
	thread->has_waiting_mask = result == -EINTR && mask && thread->has_pending_signal;
	if (thread->has_waiting_mask)
		thread->waiting_mask = *(const uint64_t *)mask;
	return result;
}

static long control_architecture(struct thread_state *thread, const long arguments[6])
{
	if (arguments[0] == ARCH_SET_GS)
		recorder_give_up("it sets the gs register, which the translator needs for itself,",
				 thread->pc);
	if (arguments[0] == ARCH_SET_CPUID || (arguments[0] >= FIRST_SHADOW_STACK_REQUEST &&
					       arguments[0] <= LAST_SHADOW_STACK_REQUEST))
		return -EINVAL;
	long result = switch_system_call(thread, SYS_arch_prctl, arguments);
	if (!result && arguments[0] == ARCH_GET_GS)
		*(uint64_t *)arguments[1] = 0;
	if (!result && arguments[0] == ARCH_SET_FS)
		thread->area->fs_base = arguments[1];
	return result;
}

/* The kernel's /proc/self/exe is the translator. */
static long use_path(struct thread_state *thread, long number, long arguments[6], size_t path_at,
		     bool follows_link)
{
	if (follows_link && own_program_is_link(arguments[path_at]))
		arguments[path_at] = (long)own_program_path();
	return switch_system_call(thread, number, arguments);
}

static long open_file(struct thread_state *thread, long number, long arguments[6], size_t path_at)
{
	long flags = arguments[path_at + 1];
	/* Writes to this file get past any protection. */
	if ((flags & O_ACCMODE) != O_RDONLY && own_program_is_memory(arguments[path_at])) {
		regions_distrust();
		traces_invalidate_range(0, INT64_MAX);
	}
	return use_path(thread, number, arguments, path_at, !(flags & O_NOFOLLOW));
}

static long read_link(struct thread_state *thread, long number, const long arguments[6],
		      size_t path_at)
{
	long result = switch_system_call(thread, number, arguments);
	if (result < 0 || !own_program_is_link(arguments[path_at]))
		return result;
	size_t size = strnlen(own_program_path(), arguments[path_at + 2]);
	memset((void *)arguments[path_at + 1], 0, result);
	memcpy((void *)arguments[path_at + 1], own_program_path(), size);
	return (long)size;
}

/* Takes note of a call, or adjusts it, before it is made. */
static void prepare(struct thread_state *thread, long number, long arguments[6])
{
	/* With protection keys, we could not read such code. */
	if ((number == SYS_mmap || number == SYS_mprotect) && arguments[2] == PROT_EXEC)
		arguments[2] |= PROT_READ;
	if (number == SYS_ptrace && arguments[0] == PTRACE_TRACEME)
		thread->has_debugger = true;
	if (number != SYS_clone && number != SYS_clone3 &&
	    confinement_hides_recorder(number, arguments))
		member_keep_descriptors();
}

static long clone_thread(struct thread_state *thread, const long arguments[6])
{
	bool has_kept =
		confinement_hides_recorder(SYS_clone, arguments) && member_keep_descriptors();
	long result = thread_clone(thread, SYS_clone, arguments);
	/* Only the child is confined. It has its own copies, or by now runs another program. */
	bool shares =
		arguments[0] & CLONE_FILES || (arguments[0] & (CLONE_VM | CLONE_VFORK)) == CLONE_VM;
	if (has_kept && (result < 0 || (result && !shares)))
		heritage_close_fds();
	return result;
}

static long emulate(struct thread_state *thread, long number, long arguments[6])
{
	switch (number) {
	case SYS_mmap:
		return arguments[3] & MAP_FIXED ? change_memory(thread, number, arguments)
						: placement_map(thread, arguments);
	case SYS_brk:
		return placement_set_break(arguments[0]);
	case SYS_madvise:
		return discards_content(arguments[2])
			       ? change_memory(thread, number, arguments)
			       : switch_system_call(thread, number, arguments);
	case SYS_munmap:
	case SYS_mremap:
	case SYS_mprotect:
	case SYS_pkey_mprotect:
		return change_memory(thread, number, arguments);
	case SYS_rt_sigaction:
		return signals_change_action(thread, arguments);
	case SYS_sigaltstack:
		return signals_change_stack(thread, arguments);
	case SYS_rt_sigsuspend:
		return wait_with_mask(thread, number, arguments, arguments[0]);
	case SYS_ppoll:
		return wait_with_mask(thread, number, arguments, arguments[3]);
	case SYS_epoll_pwait:
	case SYS_epoll_pwait2:
		return wait_with_mask(thread, number, arguments, arguments[4]);
	case SYS_pselect6:
		return wait_with_mask(thread, number, arguments,
				      memory_is_readable(arguments[5], sizeof(long))
					      ? *(const long *)arguments[5]
					      : 0);
	case SYS_close:
	case SYS_close_range:
	case SYS_dup2:
	case SYS_dup3:
		return kept_fds_spare(thread, number, arguments);
	case SYS_clone:
		return clone_thread(thread, arguments);
	case SYS_fork:
		return thread_clone(thread, number, (const long[6]){ SIGCHLD });
	case SYS_vfork:
		return thread_clone(thread, number,
				    (const long[6]){ CLONE_VM | CLONE_VFORK | SIGCHLD });
	case SYS_exit:
		return thread_exit(thread, arguments[0]);
	case SYS_exit_group:
		return thread_exit_group(thread, arguments[0]);
	case SYS_execve:
	case SYS_execveat:
		return exec_program(thread, number, arguments);
	case SYS_getrlimit:
	case SYS_setrlimit:
	case SYS_prlimit64:
		return limits_change(thread, number, arguments);
	case SYS_arch_prctl:
		return control_architecture(thread, arguments);
	case SYS_mlockall:
		return member_lock_programs_memory((int)arguments[0]);
	case SYS_readlink:
	case SYS_readlinkat:
		return read_link(thread, number, arguments, number == SYS_readlinkat);
	case SYS_open:
	case SYS_openat:
		return open_file(thread, number, arguments, number == SYS_openat);
	case SYS_stat:
		return use_path(thread, number, arguments, 0, true);
	case SYS_newfstatat:
	case SYS_statx:
		return use_path(thread, number, arguments, 1,
				!(arguments[number == SYS_statx ? 2 : 3] & AT_SYMLINK_NOFOLLOW));
	/* Callers fall back on clone(), and do without sequences that the kernel restarts by
	 * address. */
	case SYS_clone3:
	case SYS_rseq:
		return -ENOSYS;
	default:
		return switch_system_call(thread, number, arguments);
	}
}

/* Returns SYSTEM_CALL_PUT_OFF also where the thread is to make the call natively. */
static long make_call(struct thread_state *thread, long number, long arguments[6])
{
	long result;
	if (sandbox_refuses(thread, number, arguments, &result))
		return result;
	if (confinement_adds_filter(number, arguments))
		return sandbox_ends_translation(thread, number, arguments) ||
				       thread->has_pending_signal
			       ? SYSTEM_CALL_PUT_OFF
			       : sandbox_add_filter(thread, number, arguments);
	prepare(thread, number, arguments);
	bool is_away = turns_enter_call(&thread->turn, number, arguments);
	sharing_enter_call(thread, number, arguments);
	result = emulate(thread, number, arguments);
	sharing_leave_call(thread, number, arguments, result);
	random_replace_bytes(thread, number, arguments, result);
	if (is_away)
		turns_leave_call(&thread->turn);
	return result;
}

bool system_calls_run(struct thread_state *thread)
{
	uint64_t *registers = thread->registers;
	long number = (int)registers[RAX];
	if (number == SYS_rt_sigreturn)
		return signals_return(thread);
	long arguments[6] = { (long)registers[RDI], (long)registers[RSI], (long)registers[RDX],
			      (long)registers[R10], (long)registers[R8],  (long)registers[R9] };
	long result = make_call(thread, number, arguments);
	if (thread->has_pending_signal && signals_is_refusal(&thread->signal.info))
		result = (long)registers[RAX];
	if (result == SYSTEM_CALL_PUT_OFF && (thread->has_pending_signal || thread->is_native))
		return false;
	registers[RAX] = result;
	registers[RCX] = thread->pc;
	registers[R11] = thread->flags;
	return true;
}
