/* The functions that our hooks stand in front of. */
#pragma once

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <threads.h>
#include <unistd.h>

#include "injected/agent/places.h"
#include "injected/shared/system.h"

#define EXPORT __attribute__((visibility("default")))

/* What _FORTIFY_SOURCE turns open(), openat() and longjmp() into. */
int __open_2(const char *path, int flags);
int __openat_2(int folder, const char *path, int flags);
void __longjmp_chk(struct __jmp_buf_tag *place, int value);

/* clang-format off */
#define NEXT_FUNCTIONS(X) \
	X(malloc) X(free) X(calloc) X(realloc) X(memalign) X(aligned_alloc) X(posix_memalign) \
	X(valloc) X(pvalloc) X(malloc_usable_size) \
	X(mmap) X(munmap) X(mremap) X(sbrk) X(brk) \
	X(execve) X(execvpe) X(fexecve) X(posix_spawn) X(posix_spawnp) X(_exit) \
	X(pthread_create) X(thrd_create) \
	X(sigaction) X(signal) X(sysv_signal) X(sigaltstack) X(__longjmp_chk) X(sigwait) \
	X(sigwaitinfo) X(sigtimedwait) X(sigpending) X(sigset) \
	X(pthread_setname_np) X(prctl) X(execveat) X(system) X(dlclose) \
	X(syscall) X(clone) X(unshare) X(setns) X(chroot) \
	X(open) X(openat) X(__open_2) X(__openat_2) X(creat) X(dup) X(dup2) X(dup3) X(fcntl) \
	X(socket) X(socketpair) X(accept) X(accept4) X(recvmsg) X(pipe) X(pipe2) X(eventfd) \
	X(signalfd) X(epoll_create) X(epoll_create1) X(timerfd_create) X(inotify_init) \
	X(inotify_init1) X(memfd_create) X(shm_open) X(posix_openpt) X(mkstemp) X(mkostemp) \
	X(mkstemps) X(mkostemps) X(fopen) X(freopen) X(tmpfile) X(popen) X(opendir) \
	X(close) X(close_range) X(closefrom) X(fclose) X(pclose) X(closedir)
/* clang-format on */

/* Programs still call sigset(), which the headers have deprecated. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

struct next {
#define DECLARE_POINTER(name) __typeof__(&name) name;
	NEXT_FUNCTIONS(DECLARE_POINTER)
	bool is_found;
	bool can_tell_usable_size; /* some allocators leave that function to the C library */
	const struct r_debug_extended *namespaces;
};

/* Hooks can run before any constructor. `malloc` and `free` may be called at any time. */
extern struct next next;

/* Allocates nothing, since an allocator that is setting itself up may be the caller. */
void next_find_all(void);

static inline const struct next *next_found(void)
{
	if (unlikely(!__atomic_load_n(&next.is_found, __ATOMIC_ACQUIRE)))
		next_find_all();
	return &next;
}

static inline const struct places *next_places(void)
{
	if (AGENT_IS_PRELOADED)
		next_found();
	return &places;
}

#define NEXT(name) (next_found()->name)

/* One of NEXT_FUNCTIONS by its name; NULL for any other. */
void *next_listed(const char *name);

/* For a function that the C library lacks; NULL if no library has it. This may allocate. */
void *next_find_optional(const char *name);

/* The same, among the libraries that a privately loaded caller sees. They then stay loaded. */
void *next_find_for(const char *name, uint64_t caller);
