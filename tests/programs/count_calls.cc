/* Ways to enter and leave functions. The burners tell whose cost is whose. */
#include <csetjmp>
#include <csignal>
#include <cstdlib>
#include <ucontext.h>

#include "modes.h"
#include "routines.h"

#define PLAIN extern "C" FRAME
#define ROUNDS 100

BURNER(burn_inside);
BURNER(burn_after);
BURNER(burn_left);
BURNER(burn_right);

ROUTINE(descend, "dec %rdi; jz 1f; call descend; 1: ret");
ROUTINE(ping, "dec %rdi; jz 1f; call pong; 1: ret");
ROUTINE(pong, "nop; call ping; ret");
ROUTINE(first_hop, "nop; jmp second_hop");
ROUTINE(second_hop, "lea third_hop(%rip), %rax; jmp *%rax");
ROUTINE(third_hop, "test %rdi, %rdi; jnz burn_inside; ret");
ROUTINE(even, "dec %rdi; jnz odd; ret");
ROUTINE(odd, "dec %rdi; jnz even; ret");
ROUTINE(calls_library, "push %rax; call labs@PLT; pop %rcx; ret");
ROUTINE(jumps_to_library, "jmp toascii@PLT");

PLAIN void recursion()
{
	descend(1000);
	descend(1000);
	ping(100);
}

PLAIN void tail_calls()
{
	for (int i = 0; i < ROUNDS; i++)
		first_hop(10);
	even(10000000);
	burn_after(1000);
}

PLAIN void library()
{
	for (int i = 0; i < ROUNDS; i++) {
		calls_library(i);
		jumps_to_library(i);
	}
	burn_after(1000);
}

static void (*escape)();
static sigjmp_buf landing;

PLAIN void inner()
{
	burn_inside(1000);
	escape();
}

PLAIN void outer()
{
	struct guard {
		~guard()
		{
			burn_left(10);
		}
	} guard;
	inner();
}

PLAIN void catcher()
{
	try {
		if (!sigsetjmp(landing, 1))
			outer();
	} catch (int) {
	}
	burn_after(1000000);
}

static void escape_by(void (*way)())
{
	escape = way;
	for (int i = 0; i < 10; i++)
		catcher();
}

PLAIN void exceptions()
{
	escape_by([] { throw 1; });
}

PLAIN void long_jumps()
{
	escape_by([] { siglongjmp(landing, 1); });
}

static char stacks[2][1 << 16] __attribute__((aligned(16)));

PLAIN void leaving_handler(int)
{
	burn_right(10);
	siglongjmp(landing, 1);
}

static void handle(int number, void (*handler)(int), int flags)
{
	stack_t stack = { stacks[0], 0, sizeof(stacks[0]) };
	sigaltstack(&stack, nullptr);
	struct sigaction action = {};
	action.sa_handler = handler;
	action.sa_flags = flags;
	sigaction(number, &action, nullptr);
}

PLAIN void jumps_from_handler()
{
	handle(SIGUSR1, leaving_handler, 0);
	escape_by([] { raise(SIGUSR1); });
}

PLAIN void jumps_from_signal_stack()
{
	handle(SIGSEGV, leaving_handler, SA_ONSTACK);
	escape_by([] { *(volatile int *)stacks[1][0] = 0; });
}

PLAIN void throwing_handler(int)
{
	burn_right(10);
	throw 1;
}

PLAIN void throws_from_handler()
{
	handle(SIGSEGV, throwing_handler, SA_NODEFER);
	escape_by([] { *(volatile int *)stacks[1][0] = 0; });
}

PLAIN void inner_handler(int)
{
	burn_right(100000);
}

PLAIN void outer_handler(int)
{
	raise(SIGUSR2);
	burn_left(10000);
}

PLAIN void handlers()
{
	handle(SIGUSR1, outer_handler, SA_ONSTACK);
	handle(SIGUSR2, inner_handler, 0);
	for (int i = 0; i < 10; i++) {
		raise(SIGUSR1);
		burn_after(1000);
	}
}

/* Coroutines 0 and 1 take turns with their scheduler, which is 2. */
static void (*transfer)(int from, int to);

PLAIN void step(int self, long (*burn)(long), long count)
{
	burn(count);
	transfer(self, 2);
	burn(count);
}

PLAIN void left()
{
	for (;;)
		step(0, burn_left, 10000);
}

PLAIN void right()
{
	for (;;)
		step(1, burn_right, 30000);
}

PLAIN void schedule()
{
	for (int i = 0; i < ROUNDS; i++) {
		transfer(2, 0);
		transfer(2, 1);
		burn_after(5000);
	}
}

static ucontext_t contexts[3];

static void make_contexts(char (*memory)[1 << 16])
{
	for (int i = 0; i < 2; i++) {
		getcontext(&contexts[i]);
		contexts[i].uc_stack = { memory[i], 0, sizeof(memory[i]) };
		makecontext(&contexts[i], i ? right : left, 0);
	}
	transfer = [](int from, int to) { swapcontext(&contexts[from], &contexts[to]); };
}

PLAIN void ucontexts()
{
	make_contexts(stacks);
	schedule();
}

PLAIN void ucontexts_on_own_stack()
{
	char memory[2][1 << 16];
	make_contexts(memory);
	schedule();
}

#define SWAP_STACKS                                                                 \
	".irp r, rbx, rbp, r12, r13, r14, r15; push %\\r; .endr; mov %rsp, (%rdi);" \
	"mov (%rsi), %rsp; .irp r, r15, r14, r13, r12, rbp, rbx; pop %\\r; .endr;"
ROUTINE(switch_by_return, SWAP_STACKS "ret");
ROUTINE(switch_by_jump, SWAP_STACKS "pop %rax; jmp *%rax");

template <long (*routine)(long)> static void make_stacks()
{
	static void **pointers[3];
	for (int i = 0; i < 2; i++) {
		pointers[i] = (void **)(stacks[i] + sizeof(stacks[i])) - 8;
		pointers[i][6] = (void *)(i ? right : left);
	}
	transfer = [](int from, int to) {
		((void (*)(void *, void *))(void *)routine)(&pointers[from], &pointers[to]);
	};
}

PLAIN void returning_switches()
{
	make_stacks<switch_by_return>();
	schedule();
}

PLAIN void jumping_switches()
{
	make_stacks<switch_by_jump>();
	schedule();
}

MODES(MODE(recursion), MODE(tail_calls), MODE(library), MODE(exceptions), MODE(long_jumps),
      MODE(jumps_from_handler), MODE(jumps_from_signal_stack), MODE(throws_from_handler),
      MODE(handlers), MODE(ucontexts), MODE(ucontexts_on_own_stack), MODE(returning_switches),
      MODE(jumping_switches))
