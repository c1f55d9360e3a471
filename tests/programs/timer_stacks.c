/* Programs with little room on their stacks, with stacks for signals, and with very deep stacks. */
#include <alloca.h>
#include <errno.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>

/* Deep stacks are sampled at random ticks, so those modes run long instead. */
static bool is_deep;

#define SPIN_MEETS_TICK (!is_deep)
#include "heap.h"
#include "processor.h"

#define PAGE getpagesize()
#define SS_AUTODISARM (1U << 31)

static stack_t stack;
static sigjmp_buf recovery;
static volatile sig_atomic_t handled;

static stack_t guarded_stack(size_t size)
{
	char *guard = mmap(NULL, PAGE + size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	mprotect(guard + PAGE, size, PROT_READ | PROT_WRITE);
	return (stack_t){ .ss_sp = guard + PAGE, .ss_size = size };
}

static bool is_on_stack(const void *address)
{
	return (size_t)((char *)address - (char *)stack.ss_sp) < stack.ss_size;
}

static FRAME void spin_with_little_room(void)
{
	used(alloca((char *)__builtin_frame_address(0) - (char *)stack.ss_sp - KIB));
	spin(200);
}

static FRAME void small_fiber(void)
{
	ucontext_t outer, fiber;
	getcontext(&fiber);
	fiber.uc_stack = stack = guarded_stack(16 * KIB);
	fiber.uc_link = &outer;
	makecontext(&fiber, spin_with_little_room, 0);
	swapcontext(&outer, &fiber);
}

static FRAME void unused_small_stack(void)
{
	stack_t old;
	CHECK(!sigaltstack(NULL, &old) && old.ss_flags == SS_DISABLE && !old.ss_sp);
	stack = guarded_stack(MIN_SIGNAL_STACK - 1);
	CHECK(sigaltstack(&stack, NULL) && errno == ENOMEM);
	CHECK(sigaltstack((stack_t *)8, NULL) && errno == EFAULT);
	CHECK(sigaltstack(NULL, (stack_t *)8) && errno == EFAULT);
	stack.ss_size++;
	CHECK(!sigaltstack(&stack, NULL));
	spin(100);
	CHECK(!syscall(SYS_sigaltstack, &stack, &old) && old.ss_sp == stack.ss_sp);
	spin(100);
	CHECK(!sigaltstack(&(stack_t){ .ss_flags = SS_DISABLE }, &old));
	CHECK(old.ss_sp == stack.ss_sp && old.ss_size == stack.ss_size && !old.ss_flags);
}

static void install(int number, void (*handler)(int, siginfo_t *, void *))
{
	struct sigaction action = { .sa_sigaction = handler, .sa_flags = SA_SIGINFO | SA_ONSTACK };
	CHECK(!sigaction(number, &action, NULL) && !sigaction(number, NULL, &action));
	CHECK(action.sa_sigaction == handler && action.sa_flags & SA_ONSTACK);
}

static FRAME void handle_nested(int number, siginfo_t *signal, void *context)
{
	CHECK(is_on_stack(&number) && signal->si_signo == SIGUSR2);
	handled++;
}

static FRAME void handle_on_stack(int number, siginfo_t *signal, void *argument)
{
	ucontext_t *context = argument;
	stack_t now;
	CHECK(is_on_stack(&now) && is_on_stack(signal) && is_on_stack(CONTEXT_VECTORS(context)));
	CHECK(!sigaltstack(NULL, &now) && now.ss_flags == SS_ONSTACK);
	CHECK(sigaltstack(&stack, NULL) && errno == EPERM &&
	      context->uc_stack.ss_sp == stack.ss_sp);
	raise(SIGUSR2);
	spin_with_little_room();
	CHECK(signal->si_signo == SIGUSR1);
	sigaddset(&context->uc_sigmask, SIGHUP);
}

static FRAME void handler_on_its_stack(void)
{
	stack = guarded_stack(64 * KIB);
	sigaltstack(&stack, NULL);
	install(SIGUSR1, handle_on_stack);
	install(SIGUSR2, handle_nested);
	raise(SIGUSR1);
	sigset_t blocked;
	CHECK(!sigprocmask(SIG_BLOCK, NULL, &blocked) && sigismember(&blocked, SIGHUP));
	CHECK(handled == 1 && signal(SIGUSR1, SIG_DFL) == (sighandler_t)handle_on_stack);
}

static FRAME void handle_both(int number, siginfo_t *signal, void *context)
{
	CHECK(is_on_stack(&number));
	spin(100);
	CHECK(signal->si_signo == number);
}

static FRAME void two_signals_at_once(void)
{
	stack = guarded_stack(64 * KIB);
	sigaltstack(&stack, NULL);
	sigset_t all;
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	install(SIGUSR1, handle_both);
	install(SIGUSR2, handle_both);
	raise(SIGUSR1);
	raise(SIGUSR2);
	sigprocmask(SIG_UNBLOCK, &all, NULL);
}

static FRAME void handler_in_child(void)
{
	int status;
	if (!fork())
		handler_on_its_stack();
	else
		CHECK(wait(&status) > 0 && !status);
}

static FRAME void handle_with_large_frame(int number, siginfo_t *signal, void *context)
{
	memset(used(alloca(MIB)), 1, MIB);
	spin(200);
}

static FRAME void handler_without_a_stack(void)
{
	install(SIGUSR1, handle_with_large_frame);
	raise(SIGUSR1);
}

static FRAME void handle_disarmed(int number, siginfo_t *signal, void *context)
{
	stack_t now;
	CHECK(is_on_stack(&now) && !sigaltstack(NULL, &now) && now.ss_flags & SS_DISABLE);
	spin(100);
}

static FRAME void stack_that_disarms(void)
{
	stack = guarded_stack(64 * KIB);
	stack.ss_flags = (int)SS_AUTODISARM;
	CHECK(!sigaltstack(&stack, NULL));
	install(SIGUSR1, handle_disarmed);
	TIMES(2) raise(SIGUSR1);
}

static FRAME long descend(long depth, void (*bottom)(void))
{
	if (!depth)
		bottom();
	return (long)used((void *)(depth ? descend(depth - 1, bottom) : 0)) + 1;
}

static FRAME void handle_overflow(int number, siginfo_t *signal, void *context)
{
	CHECK(is_on_stack(&number));
	siglongjmp(recovery, 1);
}

/* The stack for signals lies above the thread's, which a fortified longjmp() asks the kernel about.
 */
static FRAME void *overflow_and_recover(void *unused)
{
	sigaltstack(&stack, NULL);
	install(SIGSEGV, handle_overflow);
	sigsetjmp(recovery, true);
	if (handled++ < 3)
		descend(-1, NULL);
	spin(200);
	return NULL;
}

static FRAME void recovers_from_overflow(void)
{
	stack = (stack_t){ .ss_sp = alloca(64 * KIB), .ss_size = 64 * KIB };
	in_threads(1, overflow_and_recover);
}

static FRAME void overflows_without_a_stack(void)
{
	install(SIGSEGV, handle_overflow);
	descend(-1, NULL);
}

static FRAME void count_and_clobber(int number, siginfo_t *signal, void *context)
{
	clobber_vectors();
	handled++;
}

static void *send_signals(void *thread)
{
	for (;;) {
		pthread_kill(*(pthread_t *)thread, SIGUSR1);
		pthread_kill(*(pthread_t *)thread, SIGUSR2);
		usleep(20);
	}
}

static FRAME void storm_of_signals(void)
{
	stack = guarded_stack(64 * KIB);
	sigaltstack(&stack, NULL);
	install(SIGUSR1, count_and_clobber);
	install(SIGUSR2, count_and_clobber);
	static pthread_t self, sender;
	self = pthread_self();
	pthread_create(&sender, NULL, send_signals, &self);
	double sum = 0;
	for (long count = 0; handled < 5000; count++) {
		CHECK(sum == (double)count);
		sum++;
	}
	spin(200);
}

static FRAME void short_bottom(void)
{
	is_deep = true;
	spin(15);
}

static FRAME void long_bottom(void)
{
	is_deep = true;
	spin(1000);
}

static FRAME void very_deep(void)
{
	descend(200000, long_bottom);
}

static FRAME void deep_part(void)
{
	descend(30000, short_bottom);
}

static FRAME void shallow_part(void)
{
	descend(100, short_bottom);
}

static FRAME void deep_and_shallow(void)
{
	TIMES(40)
	{
		deep_part();
		shallow_part();
	}
}

static FRAME void endless_bottom(void)
{
	spin(50);
	puts("deep");
	fflush(stdout);
	spin(60000);
}

static FRAME void deep_for_ever(void)
{
	descend(200000, endless_bottom);
}

MODES(MODE(small_fiber), MODE(unused_small_stack), MODE(handler_on_its_stack),
      MODE(handler_in_child), MODE(handler_without_a_stack), MODE(stack_that_disarms),
      MODE(recovers_from_overflow), MODE(overflows_without_a_stack), MODE(storm_of_signals),
      MODE(two_signals_at_once), MODE(very_deep), MODE(deep_and_shallow), MODE(deep_for_ever))
