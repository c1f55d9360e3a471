/* Each mode allocates under stacks of an awkward shape. */
#include <alloca.h>
#include <dlfcn.h>
#include <setjmp.h>
#include <signal.h>
#include <ucontext.h>

#include "heap.h"
#include "processor.h"

ALLOCATOR(leaf)

static FRAME void descend(int depth)
{
	if (depth > 1)
		descend(depth - 1);
	else
		leaf(1);
}

static FRAME void deep(void)
{
	descend(20000);
	descend(19999);
	descend(3);
}

/* Frames of one size, so that only return addresses tell one path from another. */
static FRAME void left(unsigned path, int depth, size_t size);
static FRAME void right(unsigned path, int depth, size_t size);

static INLINED void follow(unsigned path, int depth, size_t size)
{
	if (!depth)
		free(leaf(size));
	else
		(path & 1 ? right : left)(path >> 1, depth - 1, size);
}

static FRAME void left(unsigned path, int depth, size_t size)
{
	follow(path, depth, size);
}

static FRAME void right(unsigned path, int depth, size_t size)
{
	follow(path, depth, size);
}

/* Takes each of 4,096 paths once, in a scrambled order. A path allocates its number plus one. */
static FRAME void paths(void)
{
	TIMES(4096)
	{
		unsigned path = repeat * 1237 % 4096;
		follow(path, 12, path + 1);
	}
}

/* Takes each of 16 paths 1,000 times, in an order that can mostly, but not always, be foreseen. */
static FRAME void repeated_paths(void)
{
	TIMES(16000)
	{
		unsigned path = (repeat * 5 + repeat / 48 * (repeat / 160)) % 16;
		follow(path, 4, path + 1);
	}
}

static FRAME void sized(size_t size)
{
	used(alloca(size));
	leaf(1);
}

static FRAME void wide(size_t size)
{
	used(alloca(4096 - size));
	sized(size);
}

/* The innermost frames lie at the same addresses while those between them move. */
static FRAME void dynamic_frames(void)
{
	TIMES(100)
	wide(16 + 32 * repeat);
}

static FRAME void handler(int number)
{
	leaf(1);
}

static FRAME void in_handler(void)
{
	static char other_stack[64 * KIB];
	sigaltstack(&(stack_t){ other_stack, .ss_size = sizeof(other_stack) }, NULL);
	TIMES(10)
	{
		sigaction(SIGUSR1,
			  &(struct sigaction){ .sa_handler = handler,
					       .sa_flags = repeat % 2 ? SA_ONSTACK : 0 },
			  NULL);
		raise(SIGUSR1);
	}
}

static ucontext_t scheduler, routines[2];

static FRAME void ping(void)
{
	for (;; swapcontext(&routines[0], &scheduler))
		leaf(1);
}

static FRAME void pong(void)
{
	for (;; swapcontext(&routines[1], &scheduler))
		leaf(100);
}

/* The stacks are returned to the kernel, so what was remembered of them cannot be read. */
static FRAME void coroutines(void)
{
	TIMES(10)
	{
		ucontext_t *routine = &routines[repeat % 2];
		void *stack = aligned_alloc(4096, 40 * MIB);
		getcontext(routine);
		routine->uc_stack = (stack_t){ stack, .ss_size = (40 - repeat) * MIB };
		makecontext(routine, repeat % 2 ? pong : ping, 0);
		swapcontext(&scheduler, routine);
		leaf(10000);
		swapcontext(&scheduler, routine);
		free(stack);
	}
}

/* It has no unwind tables. */
void trampoline(void *(*function)(size_t));
__asm__(".text\n"
	".type trampoline, @function\n"
	"trampoline:\n" MISLEADING_TRAMPOLINE ".size trampoline, . - trampoline\n");

static FRAME void handwritten(void)
{
	trampoline(leaf);
}

static jmp_buf landing;

static FRAME void jumper(void)
{
	leaf(1);
	longjmp(landing, 1);
}

static FRAME void jumps(void)
{
	for (volatile int i = 0; i < 10; i++) {
		if (!setjmp(landing))
			jumper();
		leaf(100);
	}
}

static FRAME void *on_small_stack(void *unused)
{
	used(alloca(6 * KIB));
	return leaf(1);
}

static FRAME void small_stack(void)
{
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 16 * KIB);
	pthread_t thread;
	CHECK(!pthread_create(&thread, &attributes, on_small_stack, NULL));
	pthread_join(thread, NULL);
}

/* Loads, calls and unloads each of the builds of heap_plugin.c that PLUGINS names. */
static FRAME void plugins(void)
{
	for (char *path = strtok(getenv("PLUGINS"), ":"); path; path = strtok(NULL, ":")) {
		void *library = dlopen(path, RTLD_NOW);
		CHECK(library);
		void (*run)(void) = dlsym(library, "run");
		run();
		printf("%p\n", run);
		dlclose(library);
	}
}

MODES(MODE(deep), MODE(paths), MODE(repeated_paths), MODE(dynamic_frames), MODE(in_handler),
      MODE(coroutines), MODE(handwritten), MODE(jumps), MODE(small_stack), MODE(plugins))
