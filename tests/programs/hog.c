/*
 * Keeps argv[1] blocks of 100,000 bytes in work(), which also spins in proportion. argv[2] names a
 * way of getting there that a recorder could miss.
 */
#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "processor.h"

#define BLOCK_SIZE 100000
#define TIME_OUTS 20

void *volatile keep;
static char **arguments;
static long block_count;

__attribute__((noinline)) void work(long blocks)
{
	for (long i = 0; i < blocks; i++)
		keep = malloc(BLOCK_SIZE);
	for (volatile long i = 0; i < blocks * BLOCK_SIZE; i++)
		continue;
}

static void work_in_child(void)
{
	int status = 0;
	if (!fork()) {
		work(block_count);
		_exit(0);
	}
	wait(&status);
	exit(status != 0);
}

static void aborting(void)
{
	abort();
}

/* A child does it, just after the parent has left. */
static void background(void)
{
	if (fork() || usleep(20000))
		exit(0);
}

static void without_environment(void)
{
	char *command;
	if (asprintf(&command, "%s %s", arguments[0], arguments[1]) < 0)
		abort();
	clearenv();
	exit(system(command) != 0); // NOLINT(cert-env33-c)
}

/* Past the C library's execve(), as Go's runtime does. */
static void raw_exec(void)
{
	char *same[] = { arguments[0], arguments[1], NULL };
	syscall(SYS_execve, same[0], same, same + 2);
}

static void without_descriptors(void)
{
	free(keep = malloc(1));
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, 0 });
	work_in_child();
}

static void without_sockets(void)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_socket, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, rules });
	work_in_child();
}

/* argv[3] is this file, built with -shared. */
static void deep_bind(void)
{
	void (*library_work)(long) = dlsym(dlopen(arguments[3], RTLD_NOW | RTLD_DEEPBIND), "work");
	library_work(block_count);
	exit(0);
}

static sigjmp_buf back;

static void *library_of(void *code)
{
	struct dl_find_object found;
	return _dl_find_object(code, &found) ? NULL : found.dlfo_link_map;
}

/* Leaving the C library's own malloc() half-way would corrupt its heap, even with no recorder. */
static void time_out(int number, siginfo_t *info, void *context)
{
	long pc = (long)CONTEXT_PC((ucontext_t *)context);
	if (library_of((void *)pc) != library_of(getpid))
		siglongjmp(back, 1);
	ualarm(100, 0);
}

static void jump_out_of_malloc(void)
{
	static volatile int rounds;
	sigaction(SIGALRM, &(struct sigaction){ .sa_sigaction = time_out, .sa_flags = SA_SIGINFO },
		  NULL);
	sigsetjmp(back, 1);
	if (rounds++ == TIME_OUTS)
		return;
	ualarm(2000, 0);
	for (;;)
		free(keep = malloc(32));
}

/* As an allocator of its own would. */
static void arena(void)
{
	size_t size = block_count * BLOCK_SIZE;
	keep = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	memset(keep, 1, size);
	exit(0);
}

static void break_arena(void)
{
	size_t size = block_count * BLOCK_SIZE;
	memset(keep = sbrk((intptr_t)(2 * size)), 1, size);
	exit(brk((char *)keep + size));
}

/* As V8 does. */
static void arena_kept_from_forks(void)
{
	size_t size = block_count * BLOCK_SIZE;
	keep = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	madvise(keep, size, MADV_DONTFORK);
	memset(keep, 1, size);
	exit(0);
}

/* From single pages, with as many more that come and go, and one that grows. */
static void small_arenas(void)
{
	size_t size = block_count * BLOCK_SIZE;
	int protection = PROT_READ | PROT_WRITE;
	int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE;
	void *growing = NULL;
	for (size_t i = 0; i < size / 2 / 4096; i++) {
		munmap(mmap(NULL, 8192, protection, flags, -1, 0), 8192);
		keep = mmap(NULL, 4096, protection, flags, -1, 0);
		growing = i == 512 ? keep : growing;
	}
	memset(mremap(growing, 4096, size / 2, MREMAP_MAYMOVE), 1, size / 2);
	exit(0);
}

/* The kernel's peak is then that of a file, which is no memory of an allocator. */
static void arena_after_file(void)
{
	size_t size = 2 * block_count * BLOCK_SIZE;
	int file = memfd_create("file", 0);
	if (ftruncate(file, (off_t)size))
		abort();
	munmap(mmap(NULL, size, PROT_READ, MAP_SHARED | MAP_POPULATE, file, 0), size);
	arena();
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} ways[] = {
		{ "abort", aborting },
		{ "background", background },
		{ "clearenv", without_environment },
		{ "execve", raw_exec },
		{ "nofile", without_descriptors },
		{ "nosocket", without_sockets },
		{ "deepbind", deep_bind },
		{ "longjmp", jump_out_of_malloc },
		{ "arena", arena },
		{ "sbrk", break_arena },
		{ "small", small_arenas },
		{ "dontfork", arena_kept_from_forks },
		{ "file", arena_after_file },
		{ "fork", work_in_child },
	};
	arguments = argv;
	block_count = atol(argv[1]);
	for (size_t i = 0; argc > 2 && i < sizeof(ways) / sizeof(*ways); i++) {
		if (!strcmp(argv[2], ways[i].name))
			ways[i].run();
	}
	work(block_count);
	return 0;
}
