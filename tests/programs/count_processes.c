/* Each mode prints what it sees of its process, its children and its threads. */
#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "modes.h"

#define ARCH_SET_GS 0x1001
#define SELF "/proc/self/exe"

extern const Elf64_Ehdr __ehdr_start;
extern char _start[];

static char *again[] = { "another name", "identity", "", "two words", NULL };
static char *variables[] = { "A=1", "LD_NOTHING=2", "no equals sign", NULL };

static void print_file(const char *path)
{
	FILE *file = fopen(path, "r");
	for (int c; (c = getc(file)) != EOF;)
		putchar(c ?: '|');
	putchar('\n');
	fclose(file);
}

static void identity(void)
{
	char path[PATH_MAX];
	puts(realpath(SELF, path));
	struct stat by_link, by_path;
	stat(SELF, &by_link);
	stat(path, &by_path);
	printf("%d\n", by_link.st_ino == by_path.st_ino);
	fstat(open(SELF, O_RDONLY | O_CLOEXEC), &by_link);
	printf("%d\n", by_link.st_ino == by_path.st_ino);
	print_file("/proc/self/cmdline");
	/* After fexecve() the name depends on the kernel. */
	if (!strstr((char *)getauxval(AT_EXECFN), "/dev/fd/"))
		print_file("/proc/self/comm");
	print_file("/proc/self/environ");
	for (char **variable = environ; *variable; variable++)
		puts(*variable);
	printf("%s %d %ld\n", (char *)getauxval(AT_EXECFN), getauxval(AT_ENTRY) == (size_t)_start,
	       getauxval(AT_PHDR) - (size_t)&__ehdr_start);
	DIR *descriptors = opendir("/proc/self/fd");
	for (const struct dirent *entry; (entry = readdir(descriptors));)
		puts(entry->d_name);
}

static void report(pid_t child)
{
	int status = -1;
	waitpid(child, &status, __WALL);
	printf("status %x\n", status);
	fflush(stdout);
}

static void forks(void)
{
	static volatile int changed;
	pid_t child = fork();
	if (!child)
		exit(changed = 3);
	report(child);
	if (!(child = vfork()))
		_exit(changed += 4);
	report(child);
	if (!(child = syscall(SYS_fork)))
		raise(SIGTERM);
	report(child);
	printf("%d\n", changed);
}

static void spawns(void)
{
	pid_t child;
	posix_spawn_file_actions_t actions;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_addopen(&actions, 7, "/dev/null", O_RDONLY, 0);
	posix_spawn(&child, SELF, &actions, NULL, again, variables);
	report(child);
	printf("%d\n", posix_spawn(&child, "/missing", NULL, NULL, again, variables));
	printf("%x\n", system("exit 5")); // NOLINT(cert-env33-c)
}

static void by_descriptor(void)
{
	fexecve(open(SELF, O_PATH | O_CLOEXEC), again, variables);
}

static void from_memory(void)
{
	int copy = memfd_create("copy", MFD_CLOEXEC);
	int original = open(SELF, O_RDONLY | O_CLOEXEC);
	char bytes[4096];
	for (ssize_t size; (size = read(original, bytes, sizeof(bytes))) > 0;)
		write(copy, bytes, size);
	fexecve(copy, (char *[]){ "copy", "forks", NULL }, variables);
}

static void write_program(const char *name, const char *content)
{
	int fd = open(name, O_WRONLY | O_CREAT | O_TRUNC, 0755);
	write(fd, content, strlen(content));
	close(fd);
}

static void try_exec(int folder, const char *path, void *arguments, int flags)
{
	pid_t child = fork();
	if (!child)
		_exit(syscall(SYS_execveat, folder, path, arguments, variables, flags) ? errno : 0);
	report(child);
}

static void scripts(void)
{
	static char long_line[400] = "#!/bin/echo ", long_name[400] = "#!/bin";
	memset(long_line + strlen(long_line), 'x', 300);
	strcpy((char *)memset(long_name + strlen(long_name), '/', 300) + 300, "echo\n");
	const char *const contents[] = { "#!/bin/echo\n", "#! \t/bin/echo  one  two \t\nrest",
					 "#!/bin/echo",	  "#!./inner outer\n",
					 "#!/missing\n",  "#!/bin/echo\r\n",
					 "#!\n",	  "#!./script\n",
					 "echo\n",	  "",
					 long_line,	  long_name };
	write_program("inner", "#!/bin/echo inner\n");
	for (size_t i = 0; i < sizeof(contents) / sizeof(*contents); i++) {
		write_program("script", contents[i]);
		try_exec(AT_FDCWD, "./script", again, 0);
	}
	try_exec(open("inner", O_RDONLY), "", again, AT_EMPTY_PATH);
	try_exec(open("inner", O_RDONLY | O_CLOEXEC), "", again, AT_EMPTY_PATH);
	try_exec(open(".", O_RDONLY), "inner", again, 0);
}

static void failed_execs(void)
{
	static char huge[200000];
	memset(huge, 'x', sizeof(huge) - 1);
	symlink("/bin/true", "link");
	try_exec(AT_FDCWD, "/", again, 0);
	try_exec(AT_FDCWD, "", again, 0);
	try_exec(AT_FDCWD, "/etc/passwd", again, 0);
	try_exec(AT_FDCWD, huge, again, 0);
	try_exec(AT_FDCWD, NULL, again, 0);
	try_exec(AT_FDCWD, "link", again, AT_SYMLINK_NOFOLLOW);
	try_exec(AT_FDCWD, "link", again, 1);
	try_exec(open("link", O_RDONLY), "", again, 0);
	try_exec(AT_FDCWD, "link", NULL, 0);
	try_exec(AT_FDCWD, "link", (void *)8, 0);
	try_exec(AT_FDCWD, "link", (char *[]){ "true", (char *)8, NULL }, 0);
	try_exec(AT_FDCWD, "link", (char *[]){ "true", huge, NULL }, 0);
}

static void *fork_often(void *unused)
{
	long sum = 0;
	for (int i = 0; i < 4; i++) {
		pid_t child = fork();
		if (!child && i % 2)
			execl(SELF, "child", "count_descriptors", NULL);
		if (!child)
			_exit(i);
		int status;
		waitpid(child, &status, 0);
		sum += status;
	}
	return (void *)sum;
}

static void count_descriptors(void)
{
	int count = 0;
	for (int fd = 0; fd < 100; fd++)
		count += fcntl(fd, F_GETFD) >= 0;
	exit(count);
}

static void forks_in_threads(void)
{
	pthread_t threads[4];
	for (int i = 0; i < 4; i++)
		pthread_create(&threads[i], NULL, fork_often, NULL);
	for (int i = 0; i < 4; i++) {
		void *sum;
		pthread_join(threads[i], &sum);
		printf("%lx\n", (long)sum);
	}
}

static void *exec_after(void *first)
{
	if (first)
		pthread_join((pthread_t)first, NULL);
	execl("/bin/echo", "echo", "replaced", NULL);
	return NULL;
}

static void exec_in_thread(void)
{
	pthread_create(&(pthread_t){ 0 }, NULL, exec_after, NULL);
	pause();
}

static void first_thread_ends(void)
{
	pthread_create(&(pthread_t){ 0 }, NULL, exec_after, (void *)pthread_self());
	pthread_exit(NULL);
}

static int add_one(void *number)
{
	return ++*(int *)number;
}

static void clones(void)
{
	static char stack[1 << 16];
	static const int flags[] = { SIGCHLD,	  0,
				     CLONE_VM,	  CLONE_VM | CLONE_VFORK,
				     CLONE_FILES, CLONE_VM | CLONE_SIGHAND,
				     CLONE_VFORK };
	int number = 0;
	for (size_t i = 0; i < sizeof(flags) / sizeof(*flags); i++)
		report(clone(add_one, stack + sizeof(stack), flags[i], &number));
}

static void without_descriptors(void)
{
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 16, 16 });
	while (open("/dev/null", O_RDONLY | O_CLOEXEC) >= 0)
		continue;
	forks();
	exec_in_thread();
}

static void locked_memory(void)
{
	mlockall(MCL_CURRENT | MCL_FUTURE);
	char pages[128] = "";
	read(open("/proc/self/statm", O_RDONLY), pages, sizeof(pages) - 1);
	long resident = strtol(strchr(pages, ' '), NULL, 10);
	printf("%d\n", resident < (200 << 20) / 4096);
}

static void filters_system_calls(void)
{
	static const uint64_t allow = UINT64_C(0x7fff0000) << 32 | 6; /* return SECCOMP_RET_ALLOW */
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	printf("%d\n", prctl(PR_SET_SECCOMP, 2, (const uint64_t[]){ 1, (uint64_t)&allow }));
}

static FRAME void after_vsyscall(time_t then)
{
	printf("%d\n", labs(time(NULL) - then) < 60);
}

static void vsyscall(void)
{
	after_vsyscall(((time_t(*)(time_t *))0xffffffffff600400)(NULL));
}

static void sets_gs(void)
{
	syscall(SYS_arch_prctl, ARCH_SET_GS, again);
}

static void reads_gs(void)
{
	__asm__ volatile("mov %%gs:0, %%rax" : : : "rax");
}

static void old_system_call(void)
{
	__asm__ volatile("mov $20, %%eax; int $0x80" : : : "rax");
}

static void unknown_instruction(void)
{
	__asm__ volatile(".globl unknown; unknown: .byte 0x0f, 0x04");
}

MODES(MODE(identity), MODE(forks), MODE(spawns), MODE(by_descriptor), MODE(from_memory),
      MODE(scripts), MODE(failed_execs), MODE(count_descriptors), MODE(forks_in_threads),
      MODE(exec_in_thread), MODE(first_thread_ends), MODE(clones), MODE(without_descriptors),
      MODE(locked_memory), MODE(filters_system_calls), MODE(vsyscall), MODE(sets_gs),
      MODE(reads_gs), MODE(old_system_call), MODE(unknown_instruction))
