/* Each mode loses 5000 bytes, keeps 10, and then ends by a signal or shows that it need not. */
#define _GNU_SOURCE
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "heap.h"
#include "processor.h"

ALLOCATOR(lost_plain)
ALLOCATOR(kept_on_stack)

struct raw_action {
	void *handler;
	unsigned long flags;
	void *restorer;
	unsigned long mask;
};

static FRAME void lose(void)
{
	TIMES(5)
	lost_plain(1000);
	/* The last result must not stay in its register. */
	getpid();
}

#define ENDING(name, ...)                                 \
	static FRAME void name(void)                      \
	{                                                 \
		void *volatile block = kept_on_stack(10); \
		lose();                                   \
		__VA_ARGS__;                              \
		free(block);                              \
	}

static FRAME void crash(void)
{
	*(volatile int *)used((void *)8) = 1;
}

static FRAME void recurse(void)
{
	char room[1000] = { 0 };
	used(room);
	if (used(room))
		recurse();
	used(room);
}

static void write_to_closed_pipe(void)
{
	int ends[2];
	CHECK(!pipe(ends) && !close(ends[0]) && write(ends[1], "", 1));
}

static void handle(int number, void (*handler)(int), int flags)
{
	CHECK(!sigaction(number, &(struct sigaction){ .sa_handler = handler, .sa_flags = flags },
			 NULL));
}

static void do_nothing(int number)
{
}

static void raise_again(int number)
{
	raise(number);
}

static void reset_and_raise(int number)
{
	signal(number, SIG_DFL);
	raise(number);
}

static void reset_raw_and_raise(int number)
{
	syscall(SYS_rt_sigaction, number, &(struct raw_action){ 0 }, NULL, 8);
	raise(number);
}

static void use_alternate_stack(void)
{
	static char stack[64 << 10];
	CHECK(!sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL));
}

static void suspend_with_pending(int number)
{
	sigset_t all, none;
	sigfillset(&all);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &all, NULL);
	raise(number);
	sigsuspend(&none);
}

static void *overflow(void *unused)
{
	free(used(malloc(1)));
	recurse();
	return NULL;
}

static void *crash_with_others(void *unused)
{
	crash();
	return NULL;
}

static void forbid(int call)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	CHECK(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, filter }));
}

static void end_vfork_child(void)
{
	int status;
	if (!vfork()) {
		signal(SIGTERM, SIG_DFL);
		kill(getpid(), SIGTERM);
		_exit(0);
	}
	CHECK(wait(&status) > 0 && WTERMSIG(status) == SIGTERM);
}

ENDING(terminated, kill(getpid(), SIGTERM))
ENDING(interrupted, signal(SIGINT, SIG_DFL), raise(SIGINT))
ENDING(real_time, raise(SIGRTMIN + 3))
ENDING(crashed, crash())
ENDING(trapped, trap())
ENDING(aborted, abort())
ENDING(aborted_past_handler, handle(SIGABRT, do_nothing, 0), abort())
ENDING(broken_pipe, signal(SIGPIPE, SIG_DFL), write_to_closed_pipe())
ENDING(reset, handle(SIGTERM, reset_and_raise, 0), raise(SIGTERM))
ENDING(reset_raw, handle(SIGTERM, reset_raw_and_raise, 0), raise(SIGTERM))
ENDING(reset_on_alternate_stack, use_alternate_stack(),
       handle(SIGSEGV, reset_and_raise, SA_ONSTACK | SA_NODEFER), crash())
ENDING(one_shot, handle(SIGSEGV, do_nothing, SA_RESETHAND), crash())
ENDING(one_shot_of_system_v, sysv_signal(SIGTERM, raise_again), raise(SIGTERM))
ENDING(suspended, suspend_with_pending(SIGTERM))
ENDING(overflowed, recurse())
ENDING(overflowed_in_thread, in_threads(1, overflow))
ENDING(crashed_together, in_threads(8, crash_with_others))
ENDING(after_vfork, end_vfork_child(), raise(SIGUSR1))
ENDING(filtered_mildly, forbid(SYS_rt_tgsigqueueinfo), kill(getpid(), SIGTERM))
ENDING(filtered, forbid(SYS_rt_sigaction), kill(getpid(), SIGTERM))

static void print_actions(void)
{
	for (int number = 1; number < NSIG; number++) {
		struct sigaction action = { 0 };
		struct raw_action raw = { 0 };
		sigaction(number, NULL, &action);
		syscall(SYS_rt_sigaction, number, NULL, &raw, 8);
		printf("%d: %d %d %x %lx, %d %d %lx %lx\n", number, action.sa_handler == SIG_DFL,
		       action.sa_handler == do_nothing, action.sa_flags,
		       *(unsigned long *)&action.sa_mask, !raw.handler, raw.handler == do_nothing,
		       raw.flags, raw.mask);
	}
	stack_t stack;
	sigaltstack(NULL, &stack);
	printf("%d %zu\n", stack.ss_flags, stack.ss_size);
}

static FRAME void shown(void)
{
	print_actions();
	handle(SIGUSR1, do_nothing, SA_RESETHAND);
	handle(SIGUSR2, do_nothing, SA_RESETHAND | SA_ONSTACK);
	handle(SIGABRT, do_nothing, 0);
	handle(SIGHUP, SIG_DFL, SA_NODEFER);
	raise(SIGUSR1);
	printf("%d %d %d\n", signal(SIGTERM, SIG_IGN) == SIG_DFL,
	       sigset(SIGALRM, do_nothing) == SIG_DFL, signal(SIGUSR1, SIG_DFL) == SIG_DFL);
	use_alternate_stack();
	print_actions();
}

static void *signal_soon(void *unused)
{
	usleep(20000);
	kill(1, SIGTERM);
	return NULL;
}

/* The first process of a namespace ignores SIGTERM, without so much as waking up. */
static FRAME void first_of_namespace(void)
{
	int status;
	CHECK(!unshare(CLONE_NEWUSER | CLONE_NEWPID));
	if (!fork()) {
		lose();
		pthread_t thread;
		pthread_create(&thread, NULL, signal_soon, NULL);
		CHECK(getpid() == 1 && !usleep(200000) && !pthread_join(thread, NULL));
		raise(SIGSEGV);
		CHECK(write(1, "alive\n", 6) == 6);
		crash();
	}
	CHECK(wait(&status) > 0 && WTERMSIG(status) == SIGSEGV);
}

MODES(MODE(terminated), MODE(interrupted), MODE(real_time), MODE(crashed), MODE(trapped),
      MODE(aborted), MODE(aborted_past_handler), MODE(broken_pipe), MODE(reset), MODE(reset_raw),
      MODE(reset_on_alternate_stack), MODE(one_shot), MODE(one_shot_of_system_v), MODE(suspended),
      MODE(overflowed), MODE(overflowed_in_thread), MODE(crashed_together), MODE(after_vfork),
      MODE(filtered_mildly), MODE(filtered), MODE(shown), MODE(first_of_namespace))
