#include "record/blocked_call.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/syscall.h>

/* In the usual design of a mutex, this value says that it is held and has waiters. */
#define CONTENDED_MUTEX 2

uint64_t blocked_call_futex(const struct blocked_call *call)
{
	return call->number == SYS_futex ? call->arguments[0] : 0;
}

static enum wait_kind futex_kind(const struct blocked_call *call)
{
	int command = (int)call->arguments[1] & FUTEX_CMD_MASK;
	bool is_mutex = command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2 ||
			(command == FUTEX_WAIT && (uint32_t)call->arguments[2] == CONTENDED_MUTEX);
	return is_mutex ? WAIT_LOCK : WAIT_THREAD;
}

/* Newer processors lack the older calls. Their successors wait in the same way. */
static long newest_number(const struct blocked_call *call)
{
	switch (call->number) {
#ifdef SYS_poll
	case SYS_epoll_wait:
		return SYS_epoll_pwait;
	case SYS_open:
		return SYS_openat;
	case SYS_pause:
		return SYS_rt_sigsuspend;
	case SYS_poll:
		return SYS_ppoll;
	case SYS_select:
		return SYS_pselect6;
	case SYS_vfork:
		return SYS_clone;
#endif
	default:
		return call->number;
	}
}

static enum wait_kind interruptible_kind(const struct blocked_call *call)
{
	switch (newest_number(call)) {
	case SYS_futex:
		return futex_kind(call);
	case SYS_futex_waitv:
	case SYS_semop:
	case SYS_semtimedop:
		return WAIT_THREAD;
	case SYS_flock:
		return WAIT_LOCK;
	case SYS_fcntl:
		return (int)call->arguments[1] == F_SETLKW ||
				       (int)call->arguments[1] == F_OFD_SETLKW
			       ? WAIT_LOCK
			       : WAIT_OTHER;
	case SYS_nanosleep:
	case SYS_clock_nanosleep:
	case SYS_rt_sigsuspend:
	case SYS_rt_sigtimedwait:
		return WAIT_SLEEP;
	/* Without descriptors, these are an old way to sleep. */
	case SYS_ppoll:
		return (unsigned)call->arguments[1] ? WAIT_POLL : WAIT_SLEEP;
	case SYS_pselect6:
		return (int)call->arguments[0] ? WAIT_POLL : WAIT_SLEEP;
	case SYS_epoll_pwait:
	case SYS_epoll_pwait2:
	case SYS_io_uring_enter:
		return WAIT_POLL;
	case SYS_wait4:
	case SYS_waitid:
		return WAIT_CHILD;
	case SYS_io_getevents:
	case SYS_io_pgetevents:
		return WAIT_DISK;
	/* A file on a disk cannot be interrupted, so these are of a socket, pipe or terminal. */
	case SYS_read:
	case SYS_readv:
	case SYS_preadv2:
	case SYS_write:
	case SYS_writev:
	case SYS_pwritev2:
	case SYS_openat:
	case SYS_sendfile:
	case SYS_splice:
	case SYS_vmsplice:
	case SYS_tee:
	case SYS_accept:
	case SYS_accept4:
	case SYS_connect:
	case SYS_recvfrom:
	case SYS_recvmsg:
	case SYS_recvmmsg:
	case SYS_sendto:
	case SYS_sendmsg:
	case SYS_sendmmsg:
	case SYS_msgrcv:
	case SYS_msgsnd:
	case SYS_mq_timedreceive:
	case SYS_mq_timedsend:
		return WAIT_NETWORK;
	default:
		return WAIT_OTHER;
	}
}

static enum wait_kind uninterruptible_kind(const struct blocked_call *call)
{
	switch (newest_number(call)) {
	case SYS_clone:
	case SYS_clone3:
		return WAIT_CHILD;
	/* These need the lock of the address space. */
	case SYS_mmap:
	case SYS_munmap:
	case SYS_mremap:
	case SYS_mprotect:
	case SYS_brk:
		return WAIT_LOCK;
	/* These wait for the kernel's own housekeeping. */
	case SYS_bpf:
	case SYS_exit:
	case SYS_exit_group:
	case SYS_futex:
	case SYS_membarrier:
	case SYS_perf_event_open:
	case SYS_sched_setaffinity:
	case SYS_setns:
	case SYS_unshare:
		return WAIT_OTHER;
	default:
		return WAIT_DISK;
	}
}

enum wait_kind blocked_call_kind(const struct blocked_call *call)
{
	if (call->is_on_kernel_lock)
		return WAIT_LOCK;
	return call->is_uninterruptible ? uninterruptible_kind(call) : interruptible_kind(call);
}
