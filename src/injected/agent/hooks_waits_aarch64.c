/*
 * The waits that have a signal mask of their own. A pending tick can end one, and it must then
 * start again (see tick_signal.h), but its result has replaced its first argument. These hooks only
 * note that, and end in a jump.
 */
#include <poll.h>
#include <sys/select.h>

#include "injected/agent/next.h"
#include "injected/agent/signal_frame.h"

/* What _FORTIFY_SOURCE turns ppoll() into. */
int __ppoll_chk(struct pollfd *fds, nfds_t count, const struct timespec *timeout,
		const sigset_t *mask, size_t room);

#define DEFINE_WAIT(name, call, first, second, parameters, arguments)                 \
	static __typeof__(&name) real_##name;                                         \
	__attribute__((constructor)) static void find_##name(void)                    \
	{                                                                             \
		real_##name = next_find_optional(#name);                              \
	}                                                                             \
	EXPORT int name parameters                                                    \
	{                                                                             \
		if (unlikely(!real_##name))                                           \
			find_##name();                                                \
		signal_expect_system_call(SYS_##call, (long)(first), (long)(second)); \
		return real_##name arguments;                                         \
	}

/* clang-format off */
DEFINE_WAIT(sigsuspend, rt_sigsuspend, mask, SIGNAL_SET_SIZE, (const sigset_t *mask), (mask))
DEFINE_WAIT(ppoll, ppoll, fds, count,
	    (struct pollfd *fds, nfds_t count, const struct timespec *timeout, const sigset_t *mask),
	    (fds, count, timeout, mask))
DEFINE_WAIT(__ppoll_chk, ppoll, fds, count,
	    (struct pollfd *fds, nfds_t count, const struct timespec *timeout, const sigset_t *mask,
	     size_t room),
	    (fds, count, timeout, mask, room))
DEFINE_WAIT(pselect, pselect6, count, reads,
	    (int count, fd_set *reads, fd_set *writes, fd_set *errors,
	     const struct timespec *timeout, const sigset_t *mask),
	    (count, reads, writes, errors, timeout, mask))
DEFINE_WAIT(epoll_pwait, epoll_pwait, fd, events,
	    (int fd, struct epoll_event *events, int count, int timeout, const sigset_t *mask),
	    (fd, events, count, timeout, mask))
DEFINE_WAIT(epoll_pwait2, epoll_pwait2, fd, events,
	    (int fd, struct epoll_event *events, int count, const struct timespec *timeout,
	     const sigset_t *mask),
	    (fd, events, count, timeout, mask))
/* clang-format on */
