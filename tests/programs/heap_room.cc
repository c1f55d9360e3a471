// Prints how many bytes of stack each kind of call takes, by painting the stack beforehand. Link
// with -z now, since lazy binding takes more than any of them.
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <malloc.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <pthread.h>
#include <unistd.h>

#include "processor.h"

#define FRAME __attribute__((noipa))

constexpr size_t PAINTED = 6144;
constexpr char PAINT = 0x5a;

static void *volatile kept;
static void (*in_library)();
static void (*mark)(const char *);
static void (*pool_alloc)(const void *, size_t);

struct Call {
	const char *name;
	void (*run)();
	size_t room;
};

static FRAME void small_block()
{
	kept = malloc(100);
}

static Call calls[] = {
	{ "malloc", small_block },
	{ "free", [] { free(kept); } },
	{ "calloc", [] { kept = calloc(10, 300); } },
	{ "realloc", [] { kept = realloc(kept, 9000); } },
	{ "large", [] { free(kept = realloc(malloc(40 << 20), 50 << 20)); } },
	{ "memalign", [] { kept = memalign(256, 100); } },
	{ "new", [] { delete[] static_cast<char *>(kept = new char[2000]); } },
	{ "library", [] { in_library(); } },
	{ "mmap",
	  [] { munmap(mmap(nullptr, 4096, 0, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096); } },
	{ "open", [] { close(open("/dev/null", O_RDONLY)); } },
	{ "pool", [] { pool_alloc(&mark, 8); } },
	{ "mark", [] { mark("here"); } },
};

static FRAME void measure(Call &call)
{
	volatile char *top = stack_pointer();
	for (size_t depth = 1; depth <= PAINTED; depth++)
		top[-depth] = PAINT;
	call.run();
	size_t depth = PAINTED;
	while (depth && top[-depth] == PAINT)
		depth--;
	call.room = depth > call.room ? depth : call.room;
}

// The second time, the stacks are known.
static FRAME void measure_all()
{
	for (volatile int round = 0; round < 2; round = round + 1) {
		for (Call &call : calls)
			measure(call);
	}
}

static void in_fiber()
{
	static ucontext_t outer, fiber;
	static char stack[16384];
	getcontext(&fiber);
	fiber.uc_stack = { stack, 0, sizeof(stack) };
	fiber.uc_link = &outer;
	makecontext(&fiber, measure_all, 0);
	swapcontext(&outer, &fiber);
}

static void in_thread()
{
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN);
	pthread_t thread;
	if (pthread_create(
		    &thread, &attributes, [](void *) -> void * { return measure_all(), nullptr; },
		    nullptr))
		abort();
	pthread_join(thread, nullptr);
}

static void in_handler()
{
	static char room[32768];
	stack_t stack = { room, 0, sizeof(room) };
	sigaltstack(&stack, nullptr);
	struct sigaction action = {};
	action.sa_handler = [](int) { measure_all(); };
	action.sa_flags = SA_ONSTACK;
	sigaction(SIGUSR1, &action, nullptr);
	raise(SIGUSR1);
}

// The arguments are the place, and heap_plugin.c built as a library.
int main(int argc, char **argv)
{
	mark = (void (*)(const char *))dlsym(RTLD_DEFAULT, "tally_agent_mark")
		       ?: [](const char *) {};
	pool_alloc = (void (*)(const void *, size_t))dlsym(RTLD_DEFAULT, "tally_agent_pool_alloc")
			     ?: [](const void *, size_t) {};
	in_library = (void (*)())dlsym(dlopen(argv[2], RTLD_NOW), "run");
	int status;
	if (!strcmp(argv[1], "child") && fork())
		return wait(&status) < 0 || status;
	if (!strcmp(argv[1], "fiber"))
		in_fiber();
	else if (!strcmp(argv[1], "thread"))
		in_thread();
	else if (!strcmp(argv[1], "handler"))
		in_handler();
	else
		measure_all();
	for (const Call &call : calls)
		printf("%s %zu\n", call.name, call.room);
}
