#include "os/own_process.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SHORT_SLICE_NS 100000
#define DRAINING_NICENESS (-10)
#define MIN_DESCRIPTORS 16
#define MAX_REUSED_BLOCK_SIZE (8 << 20)
#define SMALL_BLOCK_SIZE (128 << 10)

static rlim_t raise_limit(int resource)
{
	struct rlimit limit;
	getrlimit(resource, &limit);
	limit.rlim_cur = limit.rlim_max;
	setrlimit(resource, &limit);
	return limit.rlim_max;
}

/*
 * The kernel's types and libc's debug file are megabytes each, and fresh pages cost faults. Threads
 * still get an arena each: one that waits for a CPU must not hold the lock that draining needs.
 */
static void reuse_freed_memory(void)
{
	mallopt(M_MMAP_THRESHOLD, MAX_REUSED_BLOCK_SIZE);
	mallopt(M_TRIM_THRESHOLD, 4 * MAX_REUSED_BLOCK_SIZE);
}

void own_process_return_freed_memory(void)
{
	mallopt(M_MMAP_THRESHOLD, SMALL_BLOCK_SIZE);
	mallopt(M_TRIM_THRESHOLD, 4 * SMALL_BLOCK_SIZE);
}

bool own_process_prepare(GError **error)
{
	reuse_freed_memory();
	signal(SIGXFSZ, SIG_IGN);
	signal(SIGPIPE, SIG_IGN);
	raise_limit(RLIMIT_MEMLOCK);
	return raise_limit(RLIMIT_NOFILE) >= MIN_DESCRIPTORS ||
	       error_set(error, EMFILE,
			 "cannot record with so few file descriptors; raise ulimit -n");
}

int own_process_take_signals(const int *numbers, GError **error)
{
	sigset_t taken;
	sigemptyset(&taken);
	for (; *numbers; numbers++)
		sigaddset(&taken, *numbers);
	sigprocmask(SIG_BLOCK, &taken, NULL);
	int fd = signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK);
	if (fd < 0)
		error_set(error, errno, "cannot receive signals: %s", g_strerror(errno));
	return fd;
}

void own_process_wake_promptly(void)
{
	/* The kernel's struct sched_attr, which the C library may lack. */
	struct {
		uint32_t size, policy;
		uint64_t flags;
		int32_t niceness;
		uint32_t priority;
		uint64_t slice, deadline, period;
	} attributes;
	if (syscall(SYS_sched_getattr, 0, &attributes, sizeof(attributes), 0) ||
	    attributes.policy != SCHED_OTHER)
		return;
	attributes.slice = SHORT_SLICE_NS;
	syscall(SYS_sched_setattr, 0, &attributes, 0);
}

/* Threads that it starts later, to read debug information, do not inherit the favour. */
void own_process_favour_draining(void)
{
	sched_setscheduler(0, sched_getscheduler(0) | SCHED_RESET_ON_FORK,
			   &(struct sched_param){ 0 });
	setpriority(PRIO_PROCESS, gettid(), DRAINING_NICENESS);
}

void own_process_reserve_descriptors(void)
{
	int fd;
	do
		fd = open("/dev/null", O_RDWR | O_CLOEXEC);
	while (fd >= 0 && fd <= STDERR_FILENO);
	if (fd >= 0)
		close(fd);
}
