/*
 * Usage: refuse [kill:|deny:]CALL COMMAND... Refuses a system call, as containers do, or kills for
 * it, or answers EACCES as Debian's kernel does for perf events.
 */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static unsigned number_of(const char *name)
{
	static const struct {
		const char *name;
		unsigned number;
	} calls[] = { { "bpf", SYS_bpf },
		      { "personality", SYS_personality },
		      { "ptrace", SYS_ptrace },
		      { "memfd_create", SYS_memfd_create },
		      { "mremap", SYS_mremap } };
	for (size_t i = 0; i < sizeof(calls) / sizeof(*calls); i++) {
		if (strcmp(name, calls[i].name) == 0)
			return calls[i].number;
	}
	return SYS_perf_event_open;
}

int main(int argc, char **argv)
{
	const char *colon = strchr(argv[1], ':');
	unsigned refused = number_of(colon ? colon + 1 : argv[1]);
	unsigned refusal = SECCOMP_RET_ERRNO | (strncmp(argv[1], "deny:", 5) ? EPERM : EACCES);
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, refused, 0, 1),
		BPF_STMT(BPF_RET | BPF_K,
			 strncmp(argv[1], "kill:", 5) ? refusal : SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = { sizeof(filter) / sizeof(*filter), filter };
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0)
		execvp(argv[2], argv + 2);
	perror("refuse");
	return 1;
}
