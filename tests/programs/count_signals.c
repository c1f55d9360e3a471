/* Each mode prints what it sees of signals, which must not depend on where anything lies. */
#include <errno.h>
#include <fenv.h>
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "modes.h"

#define AUTODISARM INT32_MIN
#define STORM 1500

static sigjmp_buf escape;
static volatile int handled;
static char other_stack[1 << 16];
static int ends[2];

static void handle(int number, void (*handler)(int, siginfo_t *, void *), int flags)
{
	sigaction(number,
		  &(struct sigaction){ .sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags },
		  NULL);
}

static void note(int number, siginfo_t *info, void *context)
{
	__atomic_fetch_add(&handled, 1, __ATOMIC_RELAXED);
}

static void start_timer(long first, long interval)
{
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, interval }, { 0, first } }, NULL);
}

static unsigned long current_mask(void)
{
	sigset_t mask;
	sigprocmask(SIG_BLOCK, NULL, &mask);
	return mask.__val[0];
}

static void block(int how, int number)
{
	sigprocmask(how, &(sigset_t){ { 1UL << (number - 1) } }, NULL);
}

static void use_other_stack(int flags)
{
	sigaltstack(&(stack_t){ other_stack, flags, sizeof(other_stack) }, NULL);
}

static uintptr_t fault_pc, fault_sp, resume_pc;

static uintptr_t from(uintptr_t base, uintptr_t address)
{
	return address - base < 4096 ? 0x1000 + address - base : address;
}

static void describe_and_skip(int number, siginfo_t *info, void *pointer)
{
	mcontext_t *machine = &((ucontext_t *)pointer)->uc_mcontext;
	greg_t *saved = machine->gregs;
	printf("signal %d code %d address %lx pc %lx sp %lld trap %lld flags %llx", number,
	       info->si_code, from(fault_pc, (uintptr_t)info->si_addr),
	       from(fault_pc, saved[REG_RIP]),
	       saved[REG_RSP] < 4096 ? saved[REG_RSP] : saved[REG_RSP] - fault_sp,
	       saved[REG_TRAPNO], saved[REG_EFL] & 0xcd5);
	printf(" rax %llx rcx %llx rsi %llx xmm1 %x\n", saved[REG_RAX], saved[REG_RCX],
	       saved[REG_RSI], machine->fpregs->_xmm[1].element[0]);
	saved[REG_RIP] = resume_pc;
	saved[REG_RSP] = fault_sp;
	saved[REG_RAX] = 42;
	saved[REG_EFL] = (saved[REG_EFL] & ~0x400) ^ 1;
	machine->fpregs->_xmm[1].element[0] = 43;
}

#define FAULT(code)                                                                          \
	for (int round = 0; round < 2; round++) {                                            \
		long rax = 7, rcx = 8, rsi = 9, vector;                                      \
		char carry;                                                                  \
		__asm__ volatile(                                                            \
			"lea 1f(%%rip), %%rdx; mov %%rdx, %[pc];"                            \
			"lea 2f(%%rip), %%rdx; mov %%rdx, %[resume];"                        \
			"mov %%rsp, %[sp]; movq %%rax, %%xmm1; cmp %%rcx, %%rax;"            \
			"1:" code "; 2: setc %[carry]; movq %%xmm1, %[vector]"               \
			: "+a"(rax), "+c"(rcx),                                              \
			  "+S"(rsi), [vector] "=r"(vector), [carry] "=r"(carry),             \
			  [pc] "=m"(fault_pc), [resume] "=m"(resume_pc), [sp] "=m"(fault_sp) \
			:                                                                    \
			: "rdx", "rdi", "xmm1", "memory");                                   \
		printf("%s: %ld %ld %ld %d\n", code, rax, rcx, vector, carry);               \
	}

static void handle_faults(void)
{
	static const int numbers[] = { SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP };
	use_other_stack(0);
	for (int i = 0; i < 5; i++)
		handle(numbers[i], describe_and_skip, SA_ONSTACK);
}

static void faults(void)
{
	handle_faults();
	(void)mmap((void *)0x50000000, 4096, PROT_READ | PROT_WRITE,
		   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
	(void)mmap((void *)0x60000000, 4096, PROT_READ, MAP_SHARED | MAP_FIXED, memfd_create("", 0),
		   0);
	FAULT("nop; mov (%%rax), %%rdx");
	FAULT("mov 0x60000000, %%rdx");
	FAULT("movb $0, 1b(%%rip)");
	FAULT("mov $0, %%edi; div %%rdi");
	FAULT("ud2");
	FAULT("hlt");
	FAULT("int3");
	FAULT(".byte 0xcd, 3");
	FAULT(".byte 0xf1");
	FAULT("mov $0x50000ffd, %%edi; rep stosb");
	FAULT("mov $0x50000002, %%edi; std; rep stosb");
	FAULT("mov $0x50000ffd, %%edi; repne scasb; 3:");
	FAULT("call *(%%rax)");
	FAULT("jmp *(%%rcx)");
	FAULT("call *%%rax");
	FAULT("mov $0, %%eax; call *%%rax");
	FAULT("mov $0x50000000, %%eax; jmp *%%rax");
	FAULT("push %%rax; ret");
}

static void faults_of_the_stack(void)
{
	handle_faults();
	FAULT("mov $64, %%esp; call 2f");
	FAULT("mov $64, %%esp; call abort");
	FAULT("mov $64, %%esp; call *%%rax");
	FAULT("mov $64, %%esp; ret");
}

static void alignment_check(void)
{
	FAULT("pushf; btsl $18, (%%rsp); popf; jmp 3f; 3: pushf; btrl $18, (%%rsp); popf");
}

static void wild_jumps(void)
{
	handle_faults();
	FAULT("movabs $0x4141414141414141, %%rax; jmp *%%rax");
	FAULT("movabs $0x4141414141414141, %%rax; call *%%rax");
	FAULT("movabs $0x4141414141414141, %%rax; push %%rax; ret");
}

static void leave_handler(int number, siginfo_t *info, void *context)
{
	siglongjmp(escape, number);
}

static FRAME int recurse(int depth)
{
	return recurse(depth + 1) + 1;
}

static void *overflow_twice(void *unused)
{
	use_other_stack(0);
	for (int i = 0; i < 2; i++) {
		int number = sigsetjmp(escape, 1);
		printf("signal %d\n", number ?: recurse(0));
	}
	return NULL;
}

static void overflow(void)
{
	handle(SIGSEGV, leave_handler, SA_ONSTACK);
	overflow_twice(NULL);
	pthread_t thread;
	pthread_create(&thread, NULL, overflow_twice, NULL);
	pthread_join(thread, NULL);
}

static void fatal_overflow(void)
{
	handle(SIGSEGV, leave_handler, 0);
	recurse(0);
}

static void blocked_fault(void)
{
	handle(SIGSEGV, leave_handler, 0);
	block(SIG_BLOCK, SIGSEGV);
	*(volatile int *)8 = 0;
}

static void fatal_trap(void)
{
	__asm__ volatile("int3");
}

/* With no room for its frame, a signal turns into a SIGSEGV. */
static void no_room_for_frame(void)
{
	use_other_stack(0);
	handle(SIGSEGV, leave_handler, SA_ONSTACK);
	handle(SIGILL, note, 0);
	int number = sigsetjmp(escape, 1);
	if (!number)
		__asm__ volatile("mov $0x100000, %esp; ud2");
	printf("signal %d\n", number);
}

static void describe_surroundings(int number, siginfo_t *info, void *pointer)
{
	ucontext_t *context = pointer;
	stack_t stack;
	sigaltstack(NULL, &stack);
	printf("signal %d code %d mask %lx saved %lx stack %x saved %x on it %d rounding %d\n",
	       number, info->si_code, current_mask(), context->uc_sigmask.__val[0], stack.ss_flags,
	       context->uc_stack.ss_flags,
	       (size_t)((char *)&stack - other_stack) < sizeof(other_stack), fegetround());
	if (number == SIGUSR1)
		raise(SIGUSR2);
	sigaddset(&context->uc_sigmask, SIGHUP);
}

static void masks_and_stacks(void)
{
	static const int flags[] = { 0, SA_NODEFER, SA_ONSTACK, SA_RESETHAND | SA_RESTART, 0x400 };
	fesetround(FE_UPWARD);
	for (int i = 0; i < 15; i++) {
		use_other_stack((int[]){ SS_DISABLE, 0, AUTODISARM }[i / 5]);
		handle(SIGUSR1, describe_surroundings, flags[i % 5]);
		handle(SIGUSR2, describe_surroundings, SA_ONSTACK);
		raise(SIGUSR1);
		struct sigaction after;
		sigaction(SIGUSR1, NULL, &after);
		printf("then %lx %d %x %d\n", current_mask(), after.sa_handler == SIG_DFL,
		       after.sa_flags, fegetround());
		block(SIG_UNBLOCK, SIGHUP);
	}
}

static void feed(int number, siginfo_t *info, void *context)
{
	write(ends[1], "x", 1);
}

static void restarts(void)
{
	pipe(ends);
	for (int i = 0; i < 2; i++) {
		handle(SIGALRM, feed, i ? 0 : SA_RESTART);
		start_timer(20000, i * 20000);
		/* The handler feeds another pipe when the read is not to end well. */
		int reader = ends[0];
		if (i)
			pipe(ends);
		printf("read %zd\n", read(reader, &(char){ 0 }, 1));
	}
	handle(SIGALRM, note, SA_RESTART);
	printf("sleep %d\n", nanosleep(&(struct timespec){ 30 }, NULL) ? errno : 0);
}

static void waits(void)
{
	use_other_stack(0);
	handle(SIGUSR2, describe_surroundings, SA_RESTART);
	block(SIG_BLOCK, SIGUSR2);
	sigset_t mask = { { 1 << (SIGINT - 1) } };
	for (int i = 0; i < 3; i++) {
		raise(SIGUSR2);
		int result = i == 0   ? sigsuspend(&mask)
			     : i == 1 ? ppoll(NULL, 0, NULL, &mask)
				      : pselect(0, NULL, NULL, NULL, NULL, &mask);
		printf("%d %d %lx\n", result, errno, current_mask());
	}
	raise(SIGUSR2);
	printf("%d\n", sigwaitinfo(&(sigset_t){ { 1 << (SIGUSR2 - 1) } }, NULL));
}

static void print_value(int number, siginfo_t *info, void *context)
{
	printf("%d: %d\n", number, info->si_value.sival_int);
}

static void queued(void)
{
	sigset_t all, before;
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &before);
	for (int i = 0; i < 12; i++) {
		handle(SIGRTMIN + i % 3, print_value, 0);
		sigqueue(getpid(), SIGRTMIN + i % 3, (union sigval){ i });
	}
	sigprocmask(SIG_SETMASK, &before, NULL);
}

static int compare(const void *left, const void *right)
{
	return *(const int *)left - *(const int *)right;
}

static void *work_in_storm(void *unused)
{
	long wrong = 0;
	while (handled < STORM) {
		int numbers[101];
		for (int i = 0; i < 101; i++)
			numbers[i] = i * 37 % 101;
		qsort(numbers, 101, sizeof(int), compare);
		for (int i = 0; i < 101; i++)
			wrong += numbers[i] != i;
		wrong += getppid() <= 0;
	}
	return (void *)wrong;
}

static void storm(void)
{
	handle(SIGALRM, note, SA_RESTART);
	start_timer(150, 150);
	pthread_t threads[3];
	for (int i = 0; i < 3; i++)
		pthread_create(&threads[i], NULL, work_in_storm, NULL);
	block(SIG_BLOCK, SIGALRM);
	for (int i = 0; i < 3; i++) {
		void *wrong;
		pthread_join(threads[i], &wrong);
		printf("%ld wrong\n", (long)wrong);
	}
}

static void faults_in_storm(void)
{
	handle(SIGALRM, note, 0);
	handle(SIGSEGV, leave_handler, 0);
	handle(SIGTRAP, leave_handler, 0);
	start_timer(150, 150);
	static long wrong;
	while (handled < STORM) {
		if (!sigsetjmp(escape, 1))
			wrong += (*(int (*volatile *)(void))8)();
		if (!sigsetjmp(escape, 1)) {
			__asm__ volatile("int3");
			wrong++;
		}
		if (!sigsetjmp(escape, 1))
			wrong += ((int (*volatile)(void))8)();
	}
	printf("%ld wrong\n", wrong);
}

static void *do_nothing(void *unused)
{
	return NULL;
}

static void children_in_storm(void)
{
	handle(SIGALRM, note, SA_RESTART);
	start_timer(200, 200);
	for (int i = 0; i < 20; i++) {
		pthread_t thread;
		pthread_create(&thread, NULL, do_nothing, NULL);
		pid_t child = i % 2 ? fork() : vfork();
		if (!child)
			_exit(i);
		int status;
		waitpid(child, &status, 0);
		printf("%d %d\n", status, pthread_join(thread, NULL));
	}
}

static void announce(void *text)
{
	puts(text);
}

static void *wait_for_ever(void *spins)
{
	pthread_cleanup_push(announce, "cleaned up");
	pthread_setcanceltype(spins ? PTHREAD_CANCEL_ASYNCHRONOUS : PTHREAD_CANCEL_DEFERRED, NULL);
	for (handled = 1;;) {
		if (!spins)
			pause();
	}
	pthread_cleanup_pop(0);
}

static void cancellation(void)
{
	for (long spins = 0; spins < 2; spins++) {
		pthread_t thread;
		handled = 0;
		pthread_create(&thread, NULL, wait_for_ever, (void *)spins);
		while (!handled)
			usleep(5000);
		printf("%d\n", setuid(getuid()));
		pthread_cancel(thread);
		void *result;
		pthread_join(thread, &result);
		printf("%d\n", result == PTHREAD_CANCELED);
	}
}

static void inherited(void)
{
	signal(SIGUSR1, SIG_IGN);
	handle(SIGUSR2, note, 0);
	block(SIG_BLOCK, SIGHUP);
	raise(SIGHUP);
	execlp("env", "env", "--list-signal-handling", "true", NULL);
}

MODES(MODE(faults), MODE(faults_of_the_stack), MODE(wild_jumps), MODE(alignment_check),
      MODE(overflow), MODE(fatal_overflow), MODE(blocked_fault), MODE(fatal_trap),
      MODE(no_room_for_frame), MODE(masks_and_stacks), MODE(restarts), MODE(waits), MODE(queued),
      MODE(storm), MODE(faults_in_storm), MODE(children_in_storm), MODE(cancellation),
      MODE(inherited))
