/* The C library's ways to open and close descriptors. The functions in it do not call each other's
 * hooks. */
#include <stdarg.h>
#include <string.h>

#include "injected/agent/handle.h"
#include "injected/agent/hooks_exec.h"
#include "injected/agent/hooks_signals.h"
#include "injected/shared/heritage.h"

/* The highest descriptor that was recorded. It only bounds a loop, so it may be inherited. */
static int highest;

static bool is_recorded(void)
{
	return thread_records(AGENT_FDS) && process_is_recording() && process_is_own();
}

static int note_opened(int fd, const uint64_t *frame)
{
	if (fd < 0 || !is_recorded())
		return fd;
	for (int seen = highest;
	     seen < fd && !__atomic_compare_exchange_n(&highest, &seen, fd, true, __ATOMIC_RELAXED,
						       __ATOMIC_RELAXED);)
		continue;
	handle_open(RESOURCE_FD, fd, 1, frame);
	return fd;
}

/* Comes before the real call, after which another thread may get the same number. */
static void note_closing(unsigned first, unsigned last)
{
	if (!is_recorded())
		return;
	for (unsigned fd = first; fd <= last && fd <= (unsigned)highest; fd++)
		handle_close(RESOURCE_FD, fd);
}

/* The barrier keeps the hook's frame alive during the call. */
#define OPENED(fd)                                           \
	({                                                   \
		int opened_fd = note_opened(fd, THIS_FRAME); \
		__asm__ volatile("" : "+r"(opened_fd));      \
		opened_fd;                                   \
	})

/* fileno() would set errno for a stream in memory. */
static int descriptor_of(const FILE *stream)
{
	return stream && process.settings.features & AGENT_FDS ? stream->_fileno : -1;
}

#define DEFINE_OPENER(name, parameters, arguments)   \
	EXPORT int name parameters                   \
	{                                            \
		return OPENED(NEXT(name) arguments); \
	}

#define DEFINE_PAIR_OPENER(name, parameters, arguments) \
	EXPORT int name parameters                      \
	{                                               \
		int result = NEXT(name) arguments;      \
		for (int i = 0; !result && i < 2; i++)  \
			OPENED(fds[i]);                 \
		return result;                          \
	}

#define DEFINE_STREAM_OPENER(name, parameters, arguments) \
	EXPORT FILE *name parameters                      \
	{                                                 \
		FILE *opened = NEXT(name) arguments;      \
		OPENED(descriptor_of(opened));            \
		return opened;                            \
	}

/* On a 64-bit system the names for large files are the same functions. */
#define DEFINE_ALIAS(other, name) __asm__(".globl " #other "\n.set " #other ", " #name);

/* An optional argument is read from its register whether it was given or not, and passed on. */
#define OPTIONAL(type, last)                        \
	({                                          \
		va_list rest;                       \
		va_start(rest, last);               \
		type argument = va_arg(rest, type); \
		va_end(rest);                       \
		argument;                           \
	})

/* clang-format off */
DEFINE_OPENER(open, (const char *path, int flags, ...), (path, flags, OPTIONAL(mode_t, flags)))
DEFINE_OPENER(openat, (int folder, const char *path, int flags, ...),
	      (folder, path, flags, OPTIONAL(mode_t, flags)))
DEFINE_OPENER(__open_2, (const char *path, int flags), (path, flags))
DEFINE_OPENER(__openat_2, (int folder, const char *path, int flags), (folder, path, flags))
DEFINE_OPENER(creat, (const char *path, mode_t mode), (path, mode))
DEFINE_OPENER(dup, (int old), (old))
DEFINE_OPENER(socket, (int domain, int type, int protocol), (domain, type, protocol))
DEFINE_OPENER(accept, (int listener, __SOCKADDR_ARG peer, socklen_t *size), (listener, peer, size))
DEFINE_OPENER(accept4, (int listener, __SOCKADDR_ARG peer, socklen_t *size, int flags),
	      (listener, peer, size, flags))
DEFINE_OPENER(eventfd, (unsigned count, int flags), (count, flags))
DEFINE_OPENER(epoll_create, (int size), (size))
DEFINE_OPENER(epoll_create1, (int flags), (flags))
DEFINE_OPENER(timerfd_create, (clockid_t clock, int flags), (clock, flags))
DEFINE_OPENER(inotify_init, (void), ())
DEFINE_OPENER(inotify_init1, (int flags), (flags))
DEFINE_OPENER(memfd_create, (const char *name, unsigned flags), (name, flags))
DEFINE_OPENER(shm_open, (const char *name, int flags, mode_t mode), (name, flags, mode))
DEFINE_OPENER(posix_openpt, (int flags), (flags))
DEFINE_OPENER(mkstemp, (char *pattern), (pattern))
DEFINE_OPENER(mkostemp, (char *pattern, int flags), (pattern, flags))
DEFINE_OPENER(mkstemps, (char *pattern, int suffix), (pattern, suffix))
DEFINE_OPENER(mkostemps, (char *pattern, int suffix, int flags), (pattern, suffix, flags))
DEFINE_PAIR_OPENER(pipe, (int fds[2]), (fds))
DEFINE_PAIR_OPENER(pipe2, (int fds[2], int flags), (fds, flags))
DEFINE_PAIR_OPENER(socketpair, (int domain, int type, int protocol, int fds[2]),
		   (domain, type, protocol, fds))
DEFINE_STREAM_OPENER(fopen, (const char *path, const char *mode), (path, mode))
DEFINE_STREAM_OPENER(tmpfile, (void), ())

DEFINE_ALIAS(open64, open) DEFINE_ALIAS(openat64, openat) DEFINE_ALIAS(creat64, creat)
DEFINE_ALIAS(__open64_2, __open_2) DEFINE_ALIAS(__openat64_2, __openat_2)
DEFINE_ALIAS(mkstemp64, mkstemp) DEFINE_ALIAS(mkostemp64, mkostemp)
DEFINE_ALIAS(mkstemps64, mkstemps) DEFINE_ALIAS(mkostemps64, mkostemps)
DEFINE_ALIAS(fopen64, fopen) DEFINE_ALIAS(freopen64, freopen) DEFINE_ALIAS(tmpfile64, tmpfile)
DEFINE_ALIAS(fcntl64, fcntl)
	/* clang-format on */

	EXPORT int dup2(int old, int new)
{
	heritage_vacate_fd(new);
	int result = NEXT(dup2)(old, new);
	return old == new ? result : OPENED(result);
}

EXPORT int dup3(int old, int new, int flags)
{
	heritage_vacate_fd(new);
	return OPENED(NEXT(dup3)(old, new, flags));
}

EXPORT FILE *popen(const char *command, const char *mode)
{
	struct lent_environment lent = hooks_exec_lend_environment();
	FILE *stream = NEXT(popen)(command, mode);
	hooks_exec_take_environment_back(lent);
	OPENED(descriptor_of(stream));
	return stream;
}

EXPORT int fcntl(int fd, int command, ...)
{
	int result = NEXT(fcntl)(fd, command, OPTIONAL(long, command));
	return command == F_DUPFD || command == F_DUPFD_CLOEXEC ? OPENED(result) : result;
}

EXPORT int signalfd(int fd, const sigset_t *signals, int flags)
{
	int result =
		NEXT(signalfd)(fd, hooks_signals_without_tick(signals, &(sigset_t){ 0 }), flags);
	return fd < 0 ? OPENED(result) : result;
}

EXPORT ssize_t recvmsg(int fd, struct msghdr *message, int flags)
{
	ssize_t result = NEXT(recvmsg)(fd, message, flags);
	struct cmsghdr *part = result >= 0 && process.settings.features & AGENT_FDS
				       ? CMSG_FIRSTHDR(message)
				       : NULL;
	for (; part; part = CMSG_NXTHDR(message, part)) {
		bool holds_fds = part->cmsg_level == SOL_SOCKET && part->cmsg_type == SCM_RIGHTS;
		for (size_t i = 0; holds_fds && CMSG_LEN((i + 1) * sizeof(int)) <= part->cmsg_len;
		     i++)
			OPENED(((const int *)CMSG_DATA(part))[i]);
	}
	return result;
}

EXPORT FILE *freopen(const char *path, const char *mode, FILE *stream)
{
	note_closing(descriptor_of(stream), descriptor_of(stream));
	FILE *opened = NEXT(freopen)(path, mode, stream);
	OPENED(descriptor_of(opened));
	return opened;
}

EXPORT DIR *opendir(const char *path)
{
	DIR *listing = NEXT(opendir)(path);
	OPENED(listing ? dirfd(listing) : -1);
	return listing;
}

/* For the program, the descriptors that we keep are not open. */
EXPORT int close(int fd)
{
	if (unlikely(heritage_keeps_fds()) && heritage_is_kept_fd(fd)) {
		errno = EBADF;
		return -1;
	}
	note_closing(fd, fd);
	return NEXT(close)(fd);
}

/* Closes up to the last kept descriptor in the range, and returns where the rest starts. */
static unsigned close_around_kept(unsigned first, unsigned last, int flags)
{
	for (int kept; (kept = heritage_next_kept_fd(first)) >= 0 && (unsigned)kept <= last;
	     first = kept + 1) {
		unsigned end = kept + !heritage_is_kept_fd(kept);
		if (first < end && NEXT(close_range)(first, end - 1, flags))
			break;
	}
	return first;
}

EXPORT int close_range(unsigned first, unsigned last, int flags)
{
	if (!(flags & CLOSE_RANGE_CLOEXEC))
		note_closing(first, last);
	unsigned rest = close_around_kept(first, last, flags);
	return rest > last && first <= last ? 0 : NEXT(close_range)(rest, last, flags);
}

EXPORT void closefrom(int first)
{
	first = first > 0 ? first : 0;
	note_closing(first, UINT32_MAX);
	NEXT(closefrom)((int)close_around_kept(first, UINT32_MAX, 0));
}

EXPORT int fclose(FILE *stream)
{
	note_closing(descriptor_of(stream), descriptor_of(stream));
	return NEXT(fclose)(stream);
}

EXPORT int pclose(FILE *stream)
{
	note_closing(descriptor_of(stream), descriptor_of(stream));
	return NEXT(pclose)(stream);
}

EXPORT int closedir(DIR *listing)
{
	/* The real one accepts NULL, though it is declared not to. */
	DIR *volatile maybe_null = listing;
	if (maybe_null)
		note_closing(dirfd(listing), dirfd(listing));
	return NEXT(closedir)(listing);
}
