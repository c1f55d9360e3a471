/* Mappings and descriptors. */
#include <dirent.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "heap.h"

#define MAPPER(name)                                                                             \
	static FRAME char *name(void *place, size_t size)                                        \
	{                                                                                        \
		return used(mmap(place, size, PROT_READ | PROT_WRITE,                            \
				 MAP_PRIVATE | MAP_ANONYMOUS | (place ? MAP_FIXED : 0), -1, 0)); \
	}

MAPPER(released)
MAPPER(holed)
MAPPER(covered)
MAPPER(cover)
MAPPER(moved)
MAPPER(half_touched)

static FRAME void remapped(void *old)
{
	used(mremap(old, MIB, 3 * MIB, MREMAP_MAYMOVE));
}

static FRAME void mappings(void)
{
	munmap(released(NULL, 100 * MIB), 100 * MIB);
	munmap(holed(NULL, 10 * MIB) + 2 * MIB, 3 * MIB);
	cover(covered(NULL, 4 * MIB) + MIB, MIB);
	remapped(moved(NULL, MIB));
	memset(half_touched(NULL, 32 * MIB), 1, 16 * MIB);
	/* None of these counts. */
	used(mmap(NULL, MIB, PROT_READ, MAP_PRIVATE, open("/proc/self/exe", O_RDONLY), 0));
	CHECK(released(NULL, -MIB) == MAP_FAILED);
	used(malloc(50 * MIB));
}

/* Each by_NAME() opens a descriptor three times, and closes two. */
#define OPENERS(X)                                                     \
	X(open, int, open("/dev/null", O_RDONLY), close)               \
	X(openat, int, openat(AT_FDCWD, "/dev/null", O_RDONLY), close) \
	X(creat, int, creat("/dev/null", 0600), close)                 \
	X(dup, int, dup(0), close)                                     \
	X(fcntl, int, fcntl(0, F_DUPFD_CLOEXEC, 100), close)           \
	X(socket, int, socket(AF_UNIX, SOCK_STREAM, 0), close)         \
	X(eventfd, int, eventfd(0, 0), close)                          \
	X(epoll_create1, int, epoll_create1(0), close)                 \
	X(memfd_create, int, memfd_create("", 0), close_as_range)      \
	X(fopen, FILE *, fopen("/dev/null", "r"), fclose)              \
	X(tmpfile, FILE *, tmpfile(), fclose)                          \
	X(opendir, DIR *, opendir("/"), closedir)

static void close_as_range(int fd)
{
	close_range(fd, fd, 0);
}

#define DEFINE(name, type, opening, closer)     \
	static FRAME void by_##name(void)       \
	{                                       \
		TIMES(3)                        \
		{                               \
			type opened = opening;  \
			if (repeat)             \
				closer(opened); \
		}                               \
	}
OPENERS(DEFINE)

static FRAME void pairs(void)
{
	int fds[2];
	CHECK(!pipe(fds) && !close(fds[0]) && !socketpair(AF_UNIX, SOCK_STREAM, 0, fds));
}

static FRAME int replaced(void)
{
	return open("/dev/null", O_RDONLY);
}

static FRAME void replacing(void)
{
	CHECK(dup2(0, replaced()) >= 0);
	CHECK(open("/nonexistent", O_RDONLY) < 0 && close(999) < 0);
}

static FRAME void descriptors(void)
{
#define CALL(name, ...) by_##name();
	OPENERS(CALL)
	pairs();
	replacing();
}

MODES(MODE(mappings), MODE(descriptors))
