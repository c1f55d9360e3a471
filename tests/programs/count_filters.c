/* Confines itself in the way that its argument names, and prints what it then sees. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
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

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define RETURN(verdict) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_##verdict)
#define ON(name, verdict) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1), RETURN(verdict)
#define FILTER(flags, ...)                                                                  \
	do {                                                                                \
		struct sock_filter rules[] = { __VA_ARGS__ };                               \
		if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags,                    \
			    &(struct sock_fprog){ sizeof(rules) / sizeof(*rules), rules })) \
			abort();                                                            \
	} while (0)

/* Runs 2,002 instructions. */
void *work(void *unused);
long own_call(long number);
extern const char after_own_call[];
__asm__(".type work, @function\n"
	"work: mov $1000, %eax\n"
	"1: dec %eax\n"
	"jnz 1b\n"
	"ret\n"
	".size work, . - work\n"
	"own_call: mov %rdi, %rax\n"
	"syscall\n"
	"after_own_call: ret");

static char *program;

static void say(const char *text)
{
	write(1, text, strlen(text));
}

static void work_in_thread(void)
{
	pthread_t thread;
	pthread_create(&thread, NULL, work, NULL);
	pthread_join(thread, NULL);
}

static void works(void)
{
	work(NULL);
}

static void run_again(void)
{
	execl(program, program, "works", NULL);
	abort();
}

static void answer_call(int number, siginfo_t *info, void *pointer)
{
	greg_t *registers = ((ucontext_t *)pointer)->uc_mcontext.gregs;
	printf("call %d, rax %lld, at pc %d\n", info->si_syscall, registers[REG_RAX],
	       (greg_t)info->si_call_addr == registers[REG_RIP]);
	registers[REG_RAX] = -EDOM;
}

static void answer_calls(void)
{
	sigaction(SIGSYS,
		  &(struct sigaction){ .sa_sigaction = answer_call, .sa_flags = SA_SIGINFO }, NULL);
}

static void traps(void)
{
	answer_calls();
	FILTER(0, LOAD(nr), ON(getppid, TRAP), ON(clone, TRAP), ON(execve, TRAP),
	       ON(sigaltstack, TRAP), ON(readlink, TRAP), ON(getrlimit, TRAP), RETURN(ALLOW));
	const long numbers[] = { SYS_getppid,	  SYS_clone,	SYS_execve,
				 SYS_sigaltstack, SYS_readlink, SYS_getrlimit };
	for (size_t i = 0; i < sizeof(numbers) / sizeof(*numbers); i++) {
		long result = syscall(numbers[i], 0, 0, 0, 0, 0);
		printf("%ld %d\n", result, errno);
	}
	work(NULL);
}

static void by_address(void)
{
	answer_calls();
	FILTER(0, LOAD(instruction_pointer),
	       BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (uint32_t)(uintptr_t)after_own_call, 0, 4),
	       LOAD(nr), ON(getuid, ERRNO | ERANGE), RETURN(ALLOW), LOAD(nr), ON(getppid, TRAP),
	       RETURN(ALLOW));
	printf("%d %ld\n", own_call(SYS_getppid) > 0, own_call(SYS_getuid));
	printf("%ld %d\n", syscall(SYS_getppid), syscall(SYS_getuid) >= 0);
	work_in_thread();
}

static void keeps_the_numbers(void)
{
	FILTER(0, LOAD(nr), ON(clone, KILL_PROCESS), ON(execveat, KILL_PROCESS),
	       ON(open, KILL_PROCESS), ON(stat, KILL_PROCESS), ON(getrlimit, KILL_PROCESS),
	       ON(socket, KILL_PROCESS), RETURN(ALLOW));
	if (!syscall(SYS_fork))
		_exit(3);
	if (!vfork())
		run_again();
	int first, second;
	wait(&first);
	wait(&second);
	printf("%d %d\n", first + second, execl("/nowhere", "x", NULL));
}

static void bare_threads(void)
{
	FILTER(0, LOAD(nr), ON(arch_prctl, KILL_PROCESS), ON(sigaltstack, KILL_PROCESS),
	       ON(prctl, KILL_PROCESS), RETURN(ALLOW));
	work_in_thread();
}

static void closes_everything(void)
{
	FILTER(0, LOAD(nr), ON(socket, KILL_PROCESS), RETURN(ALLOW));
	for (int fd = 990; fd < 1010; fd++)
		dup2(1, fd);
	for (int fd = 3; fd < 1024; fd++)
		close(fd);
	closefrom(3);
	run_again();
}

static void bad_pointers(void)
{
	char *end = (char *)mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
				 -1, 0) +
		    4096;
	mprotect(end, 4096, PROT_NONE);
	memset(end - 4096, 'x', 4096);
	char *good[] = { "x", NULL }, *wild[] = { "x", (char *)8, NULL };
	char *endless[] = { "x", end - 3, NULL };
	char **lists[] = { wild, endless, (char **)end, (char **)(end - 4) };
	for (size_t i = 0; i < sizeof(lists) / sizeof(*lists); i++) {
		printf("%d ", execve(program, lists[i], good) && errno == EFAULT);
		printf("%d ", execve(program, good, lists[i]) && errno == EFAULT);
	}
	printf("%d\n", execve(end - 3, good, good) && errno == EFAULT);
	work(NULL);
}

static void note_signal(int number)
{
	say("handled\n");
}

static void *be_strict(void *unused)
{
	prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT);
	int ends[2];
	memcpy(ends, unused, sizeof(ends));
	write(ends[1], "x", 1); /* brings SIGPIPE */
	say("strict\n");
	syscall(SYS_exit, 0);
	return NULL;
}

static int *broken_pipe(void)
{
	static int ends[2];
	signal(SIGPIPE, note_signal);
	pipe(ends);
	close(ends[0]);
	return ends;
}

static void strict(void)
{
	work(NULL);
	be_strict(broken_pipe());
}

static void strict_thread(void)
{
	pthread_t thread;
	pthread_create(&thread, NULL, be_strict, broken_pipe());
	pthread_join(thread, NULL);
	work_in_thread();
}

static volatile int stage;

static void *outlast_filter(void *unused)
{
	for (stage = 1; stage == 1;)
		continue;
	char text[32];
	snprintf(text, sizeof(text), "%g\n", strtod("1.5e3", NULL));
	say(text);
	_exit(0);
}

static void all_threads_at_once(void)
{
	work(NULL);
	pthread_create(&(pthread_t){ 0 }, NULL, outlast_filter, NULL);
	while (!stage)
		continue;
	FILTER(SECCOMP_FILTER_FLAG_TSYNC, LOAD(nr), ON(write, ALLOW), ON(pause, ALLOW),
	       ON(exit_group, ALLOW), RETURN(KILL_PROCESS));
	stage = 2;
	pause();
}

static void forbids_the_start(void)
{
	work(NULL);
	FILTER(0, LOAD(nr), ON(mremap, KILL_PROCESS), RETURN(ALLOW));
	run_again();
}

#define MODE(name)          \
	{                   \
#name, name \
	}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} modes[] = { MODE(works),
		      MODE(traps),
		      MODE(by_address),
		      MODE(keeps_the_numbers),
		      MODE(bare_threads),
		      MODE(closes_everything),
		      MODE(bad_pointers),
		      MODE(strict),
		      MODE(strict_thread),
		      MODE(all_threads_at_once),
		      MODE(forbids_the_start) };
	program = argv[0];
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	for (size_t i = 0; i < sizeof(modes) / sizeof(*modes); i++) {
		if (!strcmp(argv[1], modes[i].name))
			modes[i].run();
	}
	puts("done");
}
