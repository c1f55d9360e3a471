/*
 * Confines itself in each of the ways that its arguments name, and then works as they say: here, in
 * a thread, in a fork, or in a new program. Each work() keeps 1,000,000 bytes and spins 100 ms.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static int may_sleep = 1;

#define SPIN_MEETS_TICK may_sleep
#include "processor.h"
#include "spin.h"

#define LENGTH_OF(array) (sizeof(array) / sizeof(*(array)))
#define MAX_LISTED 64
#define LANDLOCK_ALL_FILES 0x1fff
#define LANDLOCK_EXECUTE_AND_READ 0xd
#define LANDLOCK_SCOPE_SOCKETS 1

void *volatile keep;
static char *own_path;

static void require(int is_true, const char *what)
{
	if (!is_true) {
		perror(what);
		_exit(2);
	}
}

static FRAME void *work(void *unused)
{
	keep = malloc(1000000);
	spin(100);
	return NULL;
}

enum installer {
	BY_PRCTL,
	BY_SYSCALL,
	BY_ASSEMBLY
};

static void filter(enum installer installer, const int *listed, size_t count, uint32_t for_listed,
		   uint32_t for_others)
{
	struct sock_filter rules[MAX_LISTED + 3] = { BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
							      offsetof(struct seccomp_data, nr)) };
	for (size_t i = 0; i < count; i++)
		rules[1 + i] =
			(struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, listed[i], count - i, 0);
	rules[1 + count] = (struct sock_filter)BPF_STMT(BPF_RET, for_others);
	rules[2 + count] = (struct sock_filter)BPF_STMT(BPF_RET, for_listed);
	struct sock_fprog program = { count + 3, rules };
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	require(!(installer == BY_PRCTL ? prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program)
		  : installer == BY_SYSCALL
			  ? syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program)
			  : inline_call(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, (long)&program, 0,
					0)),
		"seccomp");
}

static void forbid_network(enum installer installer, uint32_t action)
{
	static const int listed[] = { SYS_socket, SYS_connect, SYS_sendto, SYS_sendmsg, SYS_recvmsg,
				      SYS_ppoll,  SYS_mincore, SYS_getcpu, SYS_tgkill };
	filter(installer, listed, LENGTH_OF(listed), action, SECCOMP_RET_ALLOW);
}

static void killing_filter(void)
{
	forbid_network(BY_PRCTL, SECCOMP_RET_KILL_PROCESS);
}

static void trapping_filter(void)
{
	forbid_network(BY_SYSCALL, SECCOMP_RET_TRAP);
}

static void failing_filter(void)
{
	forbid_network(BY_SYSCALL, SECCOMP_RET_ERRNO | EACCES);
}

static void unseen_filter(void)
{
	forbid_network(BY_ASSEMBLY, SECCOMP_RET_KILL_PROCESS);
}

/* What the C library needs for this program's memory, clock, threads and forks. */
static void allow_c_library(enum installer installer)
{
	static const int listed[] = {
		SYS_write,
		SYS_brk,
		SYS_mmap,
		SYS_munmap,
		SYS_mremap,
		SYS_mprotect,
		SYS_madvise,
		SYS_futex,
		SYS_getrandom,
		SYS_getpid,
		SYS_gettid,
		SYS_clock_gettime,
		SYS_rt_sigreturn,
		SYS_rt_sigprocmask,
		SYS_rt_sigaction,
		SYS_exit,
		SYS_exit_group,
		SYS_clone,
		SYS_clone3,
		SYS_wait4,
		SYS_set_robust_list,
		SYS_rseq,
	};
	filter(installer, listed, LENGTH_OF(listed), SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS);
}

static void allow_list(void)
{
	allow_c_library(BY_PRCTL);
}

static void unseen_allow_list(void)
{
	allow_c_library(BY_ASSEMBLY);
}

static void bare_list(void)
{
	static const int listed[] = { SYS_write,	 SYS_brk,  SYS_mmap,	  SYS_getrandom,
				      SYS_clock_gettime, SYS_exit, SYS_exit_group };
	may_sleep = 0;
	filter(BY_PRCTL, listed, LENGTH_OF(listed), SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS);
}

/* The strict mode also turns off the clock, so this counts instead. */
static void strict_mode(void)
{
	free(keep = malloc(1));
	require(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT), "seccomp");
	for (volatile long i = 0; i < 50000000; i++)
		continue;
	free(keep = malloc(100));
	require(write(STDOUT_FILENO, "done\n", 5) == 5, "write");
	syscall(SYS_exit, 0);
}

static void allow_beneath(int ruleset, const char *path)
{
	struct __attribute__((packed)) {
		uint64_t access;
		int32_t fd;
	} rule = { LANDLOCK_EXECUTE_AND_READ, open(path, O_PATH) };
	require(!syscall(SYS_landlock_add_rule, ruleset, 1, &rule, 0), path);
	close(rule.fd);
}

/* Only the system's files and our own folder remain, and where the kernel can, no socket. */
static void landlock(void)
{
	uint64_t handled[] = { LANDLOCK_ALL_FILES, 0, LANDLOCK_SCOPE_SOCKETS };
	int ruleset = (int)syscall(SYS_landlock_create_ruleset, handled, sizeof(handled), 0);
	if (ruleset < 0)
		ruleset = (int)syscall(SYS_landlock_create_ruleset, handled, sizeof(*handled), 0);
	if (ruleset < 0)
		return; /* as xz does on a kernel without it */
	allow_beneath(ruleset, "/usr");
	allow_beneath(ruleset, "/etc");
	allow_beneath(ruleset, strndupa(own_path, strrchr(own_path, '/') - own_path));
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	require(!syscall(SYS_landlock_restrict_self, ruleset, 0), "landlock");
	close(ruleset);
}

static void empty_root(void)
{
	char folder[] = "root-XXXXXX";
	require(mkdtemp(folder) && !chroot(folder) && !chdir("/"), "chroot");
}

static void namespaces(void)
{
	require(!unshare(CLONE_NEWUSER | CLONE_NEWNET | CLONE_NEWIPC), "unshare");
}

static void pid_namespace(void)
{
	require(!unshare(CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET), "unshare");
}

static void time_namespace(void)
{
	require(!unshare(CLONE_NEWTIME), "unshare");
	FILE *offsets = fopen("/proc/self/timens_offsets", "w");
	require(offsets && fputs("monotonic 100000 0\n", offsets) >= 0 && !fclose(offsets),
		"offsets");
}

static void other_user(void)
{
	require(!setgid(65534) && !setuid(65534), "setuid");
}

static void undumpable(void)
{
	prctl(PR_SET_DUMPABLE, 0);
}

static void no_descriptor(void)
{
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, 0 });
}

/* The loader needs one. */
static void one_descriptor(void)
{
	closefrom(3);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 4, 4 });
}

static void close_all(void)
{
	for (int fd = 3; fd < 1024; fd++) {
		dup2(STDIN_FILENO, fd);
		close(fd);
	}
	closefrom(3);
}

static void no_environment(void)
{
	clearenv();
}

static void wait_for(pid_t pid)
{
	int status;
	require(pid > 0 && waitpid(pid, &status, 0) == pid && !status, "the child");
}

static void here(void)
{
	work(NULL);
}

static void in_thread(void)
{
	pthread_t thread;
	require(!pthread_create(&thread, NULL, work, NULL) && !pthread_join(thread, NULL),
		"thread");
}

/* The rest of the arguments are the child's. */
static void in_fork(void)
{
	pid_t pid = fork();
	if (pid) {
		wait_for(pid);
		_exit(0);
	}
}

static void in_raw_clone(void)
{
	pid_t pid =
		(pid_t)syscall(SYS_clone, CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET | SIGCHLD, 0);
	if (pid) {
		wait_for(pid);
		_exit(0);
	}
}

/* The child goes on once its parent has gone. */
static void as_orphan(void)
{
	pid_t parent = getpid();
	if (fork())
		_exit(0);
	while (getppid() == parent)
		usleep(1000);
	usleep(50000);
}

static void spawned(void)
{
	pid_t pid;
	require(!posix_spawn(&pid, own_path, NULL, NULL, (char *[]){ own_path, "here", NULL },
			     environ),
		"spawn");
	wait_for(pid);
}

static void replaced(void)
{
	execl(own_path, own_path, "here", NULL);
	require(0, "exec");
}

static void by_shell(void)
{
	char command[4096];
	snprintf(command, sizeof(command), "%s here", own_path);
	require(!system(command), "system"); // NOLINT(cert-env33-c)
	FILE *output = popen(command, "w");  // NOLINT(cert-env33-c)
	require(output && !pclose(output) && !getenv("LD_PRELOAD"), "popen");
}

static void bad_pointers(void)
{
	char *volatile bad = (char *)8;
	char *good[] = { own_path, NULL }, *with_bad[] = { own_path, bad, NULL };
	long size = getpagesize();
	char *page =
		mmap(NULL, 2 * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	mprotect(memset(page, 'x', 2 * size) + size, size, PROT_NONE);
	char *endless[] = { page + size - 96, NULL };
	require(execve(bad, good, good) && errno == EFAULT, "path");
	require(execve(*endless, good, good) && errno == EFAULT, "endless path");
	require(execve(own_path, (char **)bad, good) && errno == EFAULT, "arguments");
	require(execve(own_path, with_bad, good) && errno == EFAULT, "an argument");
	require(execve(own_path, good, (char **)bad) && errno == EFAULT, "variables");
	require(execve(own_path, good, with_bad) && errno == EFAULT, "a variable");
	require(execve(own_path, good, endless) && errno == EFAULT, "an endless variable");
}

static long kilobytes_of(const char *label)
{
	char status[4096] = "";
	int fd = open("/proc/self/status", O_RDONLY);
	require(read(fd, status, sizeof(status) - 1) > 0 && !close(fd), "status");
	return atol(strstr(status, label) + strlen(label));
}

static void lock_all(void)
{
	char *untouched =
		mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	require(!mlockall(MCL_CURRENT | MCL_FUTURE), "mlockall");
	unsigned char is_resident = 0;
	require(!mincore(untouched + getpagesize(), 1, &is_resident) && is_resident,
		"locked memory");
}

static void check_size(void)
{
	require(kilobytes_of("VmRSS:") < 40000, "resident size");
}

static void await_line(void)
{
	char byte;
	require(write(STDOUT_FILENO, "ready\n", 6) == 6 && read(STDIN_FILENO, &byte, 1) == 1,
		"line");
}

/* A call that nothing else makes, to find in a trace. */
static void marker(void)
{
	getpgrp();
}

static void large_blocks(void)
{
	void *volatile first = malloc(1 << 20), *volatile second = malloc(1 << 20);
	free(first);
	free(second);
}

/* clang-format off */
#define STEP(name) { #name, name }
static const struct { const char *name; void (*run)(void); } steps[] = {
	STEP(killing_filter), STEP(trapping_filter), STEP(failing_filter), STEP(unseen_filter),
	STEP(allow_list), STEP(bare_list), STEP(strict_mode), STEP(landlock), STEP(empty_root),
	STEP(namespaces), STEP(pid_namespace), STEP(time_namespace), STEP(other_user), STEP(undumpable),
	STEP(no_descriptor), STEP(one_descriptor), STEP(close_all), STEP(no_environment), STEP(here),
	STEP(in_thread), STEP(in_fork), STEP(in_raw_clone), STEP(as_orphan), STEP(spawned),
	STEP(replaced), STEP(by_shell), STEP(bad_pointers), STEP(lock_all), STEP(check_size),
	STEP(await_line), STEP(marker), STEP(large_blocks), STEP(unseen_allow_list),
};
/* clang-format on */

int main(int argc, char **argv)
{
	own_path = argv[0];
	for (int i = 1; i < argc; i++) {
		size_t step = 0;
		while (step < LENGTH_OF(steps) && strcmp(steps[step].name, argv[i]) != 0)
			step++;
		require(step < LENGTH_OF(steps), argv[i]);
		steps[step].run();
	}
	require(write(STDOUT_FILENO, "done\n", 5) == 5, "write");
}
