// Signals that arrive inside the hooks. The handlers never leave the C library's own code half-way,
// which would corrupt its heap even with no recorder. Each mode prints how often it called later().
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <ucontext.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#define FRAME __attribute__((noipa))

constexpr greg_t TRAP_FLAG = 0x100;
constexpr int THREADS = 3;
constexpr int JUMPS = 300;

static void *volatile kept;
static std::atomic<long> later_calls;

static FRAME void later()
{
	kept = malloc(1000);
	later_calls++;
}

static FRAME void interrupted()
{
	void *volatile block = malloc(32);
	block = realloc(block, 33);
	free(block);
	asm volatile("");
}

static bool is_in(void *function, void *context)
{
	dl_find_object here, there;
	void *pc = (void *)static_cast<ucontext_t *>(context)->uc_mcontext.gregs[REG_RIP];
	return !_dl_find_object(pc, &here) && !_dl_find_object(function, &there) &&
	       here.dlfo_link_map == there.dlfo_link_map;
}

static void handle(int number, void (*handler)(int, siginfo_t *, void *))
{
	struct sigaction action = {};
	action.sa_sigaction = handler;
	action.sa_flags = SA_SIGINFO | SA_NODEFER;
	sigaction(number, &action, nullptr);
}

// Single steps bring a signal after each instruction of the hooks in turn.

static void (*reaction)();
static long steps_left;
static sigjmp_buf back;
static ucontext_t outer, fiber;

static void on_step(int, siginfo_t *, void *context)
{
	greg_t *registers = static_cast<ucontext_t *>(context)->uc_mcontext.gregs;
	// The agent blocks signals with a system call. No real one would come after that.
	bool is_system_call = !memcmp((void *)registers[REG_RIP], "\x0f\x05", 2);
	if (!is_system_call && (!is_in((void *)malloc, context) || steps_left--))
		return;
	registers[REG_EFL] &= ~TRAP_FLAG;
	reaction();
}

// The first calls make the stack known, so that the last one takes the quick way.
static FRAME void step_through()
{
	for (volatile int i = 0; i < 3; i = i + 1) {
		asm volatile("pushf; or %0, (%%rsp); popf" : : "r"(i == 2 ? TRAP_FLAG : 0) : "cc");
		interrupted();
		asm volatile("pushf; and %0, (%%rsp); popf" : : "r"(~TRAP_FLAG) : "cc");
	}
}

// Its frame leaves what an abandoned call had on the stack as it was.
static FRAME void later_from_deeper()
{
	char untouched[20000];
	asm volatile("" : : "r"(untouched) : "memory");
	later();
	asm volatile("");
}

static void jump()
{
	reaction = [] { siglongjmp(back, 1); };
	if (!sigsetjmp(back, 1))
		step_through();
}

static void throw_out()
{
	reaction = [] { throw 1; };
	try {
		step_through();
	} catch (int) {
	}
}

static void allocate()
{
	reaction = later;
	step_through();
}

// The interrupted call goes on after another coroutine has allocated.
static void switch_away()
{
	static char stack[65536];
	reaction = [] { swapcontext(&outer, &fiber); };
	getcontext(&fiber);
	fiber.uc_stack = { stack, 0, sizeof(stack) };
	fiber.uc_link = &outer;
	makecontext(&fiber, later, 0);
	step_through();
}

static void cancel()
{
	struct Cleanup {
		~Cleanup()
		{
			later();
		}
	};
	reaction = [] {
		pthread_cancel(pthread_self());
		pthread_testcancel();
	};
	pthread_t thread;
	pthread_create(
		&thread, nullptr,
		[](void *) -> void * {
			Cleanup cleanup;
			return step_through(), nullptr;
		},
		nullptr);
	pthread_join(thread, nullptr);
}

static void at_each_step(void (*attempt)())
{
	handle(SIGTRAP, on_step);
	long step = 0;
	do {
		steps_left = step++;
		attempt();
		later_from_deeper();
		later();
	} while (steps_left < 0);
	printf("%ld\n", step);
}

// Threads that keep making new stacks spend their time in the agent's tables, under its lock.

static thread_local sigjmp_buf thread_back;
static thread_local char *volatile stack_top;
static std::atomic<int> finished;

static void on_signal(int, siginfo_t *, void *context)
{
	if (!stack_top)
		return;
	// A collector would scan from here to the top, and an overflow check would compare the two.
	volatile char needs_room[200000];
	needs_room[0] = 0;
	if ((size_t)(stack_top - needs_room) > 1 << 20)
		_exit(98);
	if (!is_in((void *)getpid, context) && !is_in((void *)_dl_find_object, context)) {
		stack_top = nullptr;
		siglongjmp(thread_back, 1);
	}
}

static FRAME void branch(unsigned path, int depth)
{
	if (!depth) {
		interrupted();
	} else if (path & 1) {
		branch(path / 2, depth - 1);
		asm volatile("nop");
	} else {
		branch(path / 2, depth - 1);
		asm volatile("nop; nop");
	}
	asm volatile("");
}

static void *jump_often(void *)
{
	static std::atomic<unsigned> path;
	for (volatile int i = 0; i < JUMPS; i = i + 1) {
		if (!sigsetjmp(thread_back, 1)) {
			stack_top = (char *)__builtin_frame_address(0);
			for (;;)
				branch(path++, 16);
		}
		later();
	}
	finished++;
	while (finished <= THREADS)
		usleep(1000);
	return nullptr;
}

static void storm()
{
	struct sigaction action = {};
	action.sa_sigaction = on_signal;
	action.sa_flags = SA_SIGINFO;
	sigaction(SIGUSR1, &action, nullptr);
	pthread_t threads[THREADS];
	for (pthread_t &thread : threads)
		pthread_create(&thread, nullptr, jump_often, nullptr);
	while (finished < THREADS) {
		for (pthread_t thread : threads)
			pthread_kill(thread, SIGUSR1);
		usleep(100);
	}
	finished++;
	for (pthread_t thread : threads)
		pthread_join(thread, nullptr);
	printf("%d\n", THREADS * JUMPS);
}

int main(int argc, char **argv)
{
	const struct {
		const char *name;
		void (*attempt)();
	} modes[] = { { "jump", jump },
		      { "throw", throw_out },
		      { "allocate", allocate },
		      { "switch", switch_away },
		      { "cancel", cancel } };
	for (const auto &mode : modes) {
		if (!strcmp(argv[1], mode.name))
			at_each_step(mode.attempt);
	}
	if (!strcmp(argv[1], "storm"))
		storm();
	printf("%ld\n", later_calls.load());
}
