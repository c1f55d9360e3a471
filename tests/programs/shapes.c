/* Each mode reaches leaf() once, through a stack that is hard to unwind in its own way. */
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <ucontext.h>

#include "modes.h"

#define ESCAPE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

static char other_stack[1 << 16];

static FRAME void leaf(void)
{
	spin(WORK_MS);
}

static INLINED void inner(void)
{
	leaf();
}

static INLINED void outer(void)
{
	inner();
}

static FRAME void inlining(void)
{
	outer();
}

static FRAME void *big_frame_body(void *unused)
{
	char untouched[20 << 10];
	ESCAPE(untouched);
	leaf();
	return NULL;
}

/* A new thread's stack is sure to be untouched. */
static FRAME void big_frame(void)
{
	pthread_t id;
	pthread_create(&id, NULL, big_frame_body, NULL);
	pthread_join(id, NULL);
}

static FRAME void huge_frame(void)
{
	char untouched[200 << 10];
	ESCAPE(untouched);
	leaf();
}

static FRAME void *giant_frame_body(void *unused)
{
	char untouched[40 << 20];
	ESCAPE(untouched);
	leaf();
	return NULL;
}

/* These two need a high ulimit -s. */
static FRAME void giant_frame(void)
{
	giant_frame_body(NULL);
}

static FRAME void giant_frame_in_thread(void)
{
	pthread_t id;
	pthread_create(&id, NULL, giant_frame_body, NULL);
	pthread_join(id, NULL);
}

static FRAME void dynamic_frame(void)
{
	volatile size_t size = 3000;
	ESCAPE(memset(alloca(size), 1, size));
	leaf();
}

/* With both alloca and extra alignment, gcc describes the frame by DWARF expressions. */
static FRAME void realigned_frame(void)
{
	_Alignas(128) char aligned[128];
	volatile size_t size = 100;
	ESCAPE(aligned);
	ESCAPE(alloca(size));
	leaf();
}

static FRAME void recurse(int depth)
{
	char padding[32];
	ESCAPE(padding);
	if (depth > 1)
		recurse(depth - 1);
	else
		leaf();
}

static FRAME void recursion(void)
{
	recurse(300);
}

static FRAME void deep_recursion(void)
{
	recurse(5000);
}

static FRAME void handler(int number)
{
	leaf();
}

static FRAME void signal_handler(void)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler, .sa_flags = SA_ONSTACK },
		  NULL);
	raise(SIGUSR1);
}

static FRAME void alternate_stack(void)
{
	sigaltstack(&(stack_t){ .ss_sp = other_stack, .ss_size = sizeof(other_stack) }, NULL);
	signal_handler();
}

static FRAME __attribute__((noreturn)) void last_words(int number)
{
	leaf();
	_Exit(0);
}

/* The return address of this call lies past the end of the function. */
static FRAME void no_return(void)
{
	last_words(0);
}

static FRAME void trap(void)
{
	__builtin_trap();
}

/* The interrupted address is a function's first, and must not be taken for a return address. */
static FRAME void fault_at_entry(void)
{
	signal(SIGILL, last_words);
	signal(SIGTRAP, last_words); /* which is what AArch64 raises */
	trap();
}

static FRAME void *thread_body(void *unused)
{
	leaf();
	return NULL;
}

static FRAME void thread(void)
{
	pthread_t id;
	pthread_create(&id, NULL, thread_body, NULL);
	pthread_join(id, NULL);
}

static FRAME void coroutine_body(void)
{
	leaf();
}

static FRAME void coroutine(void)
{
#ifdef __GLIBC__ /* musl has no contexts */
	ucontext_t caller, callee;
	getcontext(&callee);
	callee.uc_stack = (stack_t){ .ss_sp = other_stack, .ss_size = sizeof(other_stack) };
	callee.uc_link = &caller;
	makecontext(&callee, coroutine_body, 0);
	swapcontext(&caller, &callee);
#endif
}

static FRAME int compare(const void *a, const void *b)
{
	leaf();
	return 0;
}

static FRAME void callback(void)
{
	int pair[2] = { 0 };
	qsort(pair, 2, sizeof(*pair), compare);
}

static FRAME void exit_handler(void)
{
	atexit(leaf);
}

MODES(MODE(inlining), MODE(big_frame), MODE(huge_frame), MODE(dynamic_frame), MODE(realigned_frame),
      MODE(recursion), MODE(deep_recursion), MODE(signal_handler), MODE(alternate_stack),
      MODE(no_return), MODE(fault_at_entry), MODE(thread), MODE(coroutine), MODE(callback),
      MODE(exit_handler), MODE(giant_frame), MODE(giant_frame_in_thread))
