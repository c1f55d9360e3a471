#include "injected/translator/waiting_calls.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/stat.h>

#include "injected/shared/system.h"

static const uint16_t quiet_calls[] = {
	SYS_mmap,	   SYS_munmap,		SYS_mremap,
	SYS_mprotect,	   SYS_madvise,		SYS_brk,
	SYS_clock_gettime, SYS_gettimeofday,	SYS_time,
	SYS_getrusage,	   SYS_getpid,		SYS_gettid,
	SYS_getrandom,	   SYS_rt_sigaction,	SYS_rt_sigprocmask,
	SYS_sigaltstack,   SYS_set_robust_list, SYS_rseq,
	SYS_arch_prctl,	   SYS_prctl,		SYS_prlimit64,
	SYS_getrlimit,	   SYS_setrlimit,	SYS_membarrier,
	SYS_stat,	   SYS_lstat,		SYS_fstat,
	SYS_newfstatat,	   SYS_statx,		SYS_lseek,
	SYS_clone,	   SYS_clone3,		SYS_fork,
	SYS_vfork,	   SYS_execve,		SYS_execveat,
	SYS_exit,	   SYS_exit_group,
};

/* Our look into /proc takes a descriptor for a moment, so these must not run beside it. */
static const uint16_t descriptor_calls[] = {
	SYS_close,	    SYS_close_range, SYS_dup,	       SYS_dup2,
	SYS_dup3,	    SYS_pipe,	     SYS_pipe2,	       SYS_socket,
	SYS_socketpair,	    SYS_eventfd2,    SYS_epoll_create, SYS_epoll_create1,
	SYS_timerfd_create, SYS_signalfd4,   SYS_memfd_create,
};

static const uint16_t signalling_calls[] = {
	SYS_kill,
	SYS_tkill,
	SYS_tgkill,
	SYS_rt_sigqueueinfo,
	SYS_rt_tgsigqueueinfo,
	SYS_pidfd_send_signal,
};

static bool is_among(long number, const uint16_t *numbers, size_t count)
{
	while (count && numbers[count - 1] != number)
		count--;
	return count;
}

static struct call_effect judge_futex(const long arguments[6])
{
	/* Shared memory can have another address for the same futex. */
	uint64_t futex = arguments[1] & FUTEX_PRIVATE_FLAG ? (uint64_t)arguments[0] : UINT64_MAX;
	switch (arguments[1] & FUTEX_CMD_MASK) {
	case FUTEX_WAIT:
	case FUTEX_WAIT_BITSET:
		return (struct call_effect){ true, WAKES_NONE, futex };
	case FUTEX_WAKE:
	case FUTEX_WAKE_BITSET:
		return (struct call_effect){ false, WAKES_SOME, futex };
	default:
		return (struct call_effect){ true, .wakes = WAKES_ALL };
	}
}

static struct call_effect judge_open(long folder, long path)
{
	struct stat status = { 0 };
	system_call(newfstatat, folder, path, &status, 0);
	return (struct call_effect){ S_ISFIFO(status.st_mode),
				     .wakes = S_ISFIFO(status.st_mode) ? WAKES_SOME : WAKES_NONE };
}

/* To hold the turn through a call that waits would hang the process, so unknown calls may. */
struct call_effect waiting_calls_judge(long number, const long arguments[6])
{
	if (number == SYS_futex)
		return judge_futex(arguments);
	if (number == SYS_open || number == SYS_openat)
		return number == SYS_open ? judge_open(AT_FDCWD, arguments[0])
					  : judge_open(arguments[0], arguments[1]);
	if (is_among(number, quiet_calls, LENGTH_OF(quiet_calls)))
		return (struct call_effect){ 0 };
	if (is_among(number, signalling_calls, LENGTH_OF(signalling_calls)))
		return (struct call_effect){ .wakes = WAKES_ALL };
	bool may_wait = number == SYS_fcntl
				? arguments[1] == F_SETLKW || arguments[1] == F_OFD_SETLKW
				: !is_among(number, descriptor_calls, LENGTH_OF(descriptor_calls));
	return (struct call_effect){ may_wait, .wakes = WAKES_SOME };
}
