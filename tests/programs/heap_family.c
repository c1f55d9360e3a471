/* In each mode parent() allocates 100 blocks of 10 bytes, and then something happens. */
#include <fcntl.h>
#include <link.h>
#include <signal.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "heap.h"
#include "processor.h"

ALLOCATOR(parent)
ALLOCATOR(child)
ALLOCATOR(bystander)

static char *const again[] = { "/proc/self/exe", "work", NULL };
static void *inherited[100];

static void begin(void)
{
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
	TIMES(100)
	inherited[repeat] = parent(10);
}

static FRAME void work(void)
{
	TIMES(100)
	free(inherited[repeat]);
	TIMES(7)
	child(1000);
}

static void await_child(void)
{
	int status;
	CHECK(wait(&status) > 0 && status == 0);
}

#define FAMILY_MODE(name, ...)       \
	static FRAME void name(void) \
	{                            \
		begin();             \
		__VA_ARGS__;         \
	}

#define IN_CHILD(create, ...)        \
	do {                         \
		if (!(create)) {     \
			__VA_ARGS__; \
			_exit(0);    \
		}                    \
		await_child();       \
	} while (0)

static void spawn(void)
{
	pid_t pid;
	CHECK(!posix_spawn(&pid, again[0], NULL, NULL, again, NULL));
	await_child();
}

static void run_in_shell(void)
{
	char command[64];
	snprintf(command, sizeof(command), "/proc/%d/exe work", getpid());
	CHECK(!system(command)); // NOLINT(cert-env33-c)
}

FAMILY_MODE(by_fork, IN_CHILD(fork(), work()))
FAMILY_MODE(by_raw_fork, IN_CHILD(raw_fork(), work()))
FAMILY_MODE(by_two_forks, IN_CHILD(fork(), IN_CHILD(fork(), work())))
FAMILY_MODE(by_vfork, IN_CHILD(vfork(), execv(again[0], again)))
FAMILY_MODE(by_posix_spawn, spawn())
FAMILY_MODE(by_system, run_in_shell())
FAMILY_MODE(by_exec, execl(again[0], again[0], again[1], NULL))
FAMILY_MODE(by_exec_without_environment, execve(again[0], again, (char *[]){ NULL }))
FAMILY_MODE(by_fexecve, fexecve(open(again[0], O_RDONLY), again, (char *[]){ NULL }))
FAMILY_MODE(by_daemon, CHECK(!daemon(0, 0)); closefrom(0); work())
FAMILY_MODE(after_failed_exec, execl("/nonexistent", "none", NULL); IN_CHILD(fork(), work()))

FAMILY_MODE(end_by_exit, _exit(42))
FAMILY_MODE(end_by_system_call, syscall(SYS_exit_group, 43))
FAMILY_MODE(end_by_abort, abort())
FAMILY_MODE(end_by_fault, *(volatile char *)used(NULL) = 0)
FAMILY_MODE(end_by_double_free, void *block = bystander(10); void *same = used(block); free(block);
	    free(same))
FAMILY_MODE(end_by_sigterm, raise(SIGTERM))
FAMILY_MODE(end_by_sigkill, raise(SIGKILL))

static volatile int has_finished;

static FRAME void *fork_or_allocate(void *number)
{
	while (number && !has_finished)
		free(bystander(1 + rand() % 5000));
	TIMES(number ? 0 : 40)
	IN_CHILD(fork(), work());
	has_finished = 1;
	return NULL;
}

FAMILY_MODE(fork_among_threads, in_threads(3, fork_or_allocate))

static pthread_barrier_t barrier;

static int hold_loader(struct dl_phdr_info *library, size_t size, void *unused)
{
	TIMES(2)
	pthread_barrier_wait(&barrier);
	return 1;
}

static FRAME void *fork_or_hold_loader(void *number)
{
	if (number)
		return dl_iterate_phdr(hold_loader, NULL), NULL;
	pthread_barrier_wait(&barrier);
	IN_CHILD(fork(), work(); inherited[0] = bystander(5));
	pthread_barrier_wait(&barrier);
	return NULL;
}

FAMILY_MODE(fork_beside_loader, pthread_barrier_init(&barrier, NULL, 2),
	    in_threads(2, fork_or_hold_loader))
FAMILY_MODE(many_children, TIMES(60) IN_CHILD(fork(), work()))
FAMILY_MODE(
	children_at_once, TIMES(100) if (!fork()) {
		work();
		_exit(0);
	} TIMES(100) await_child())
FAMILY_MODE(end_by_quick_exit, quick_exit(0))

/* Prints its pid, allocates until its input ends, then starts children and prints "done". */
static FRAME void until_told(void)
{
	begin();
	fcntl(STDIN_FILENO, F_SETFL, O_NONBLOCK);
	dprintf(STDOUT_FILENO, "%d\n", getpid());
	for (char byte; read(STDIN_FILENO, &byte, 1); usleep(1000))
		free(bystander(100));
	work();
	IN_CHILD(fork(), child(1));
	spawn();
	puts("done");
}

MODES(MODE(work), MODE(by_fork), MODE(by_raw_fork), MODE(by_two_forks), MODE(by_vfork),
      MODE(by_posix_spawn), MODE(by_system), MODE(by_exec), MODE(by_exec_without_environment),
      MODE(by_fexecve), MODE(by_daemon), MODE(after_failed_exec), MODE(end_by_exit),
      MODE(end_by_system_call), MODE(end_by_abort), MODE(end_by_fault), MODE(end_by_double_free),
      MODE(end_by_sigterm), MODE(end_by_sigkill), MODE(fork_among_threads),
      MODE(fork_beside_loader), MODE(many_children), MODE(children_at_once),
      MODE(end_by_quick_exit), MODE(until_told))
