/* Processes that are searched while they run. Only what lost_*() allocate is ever unreachable. */
#define _GNU_SOURCE
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "../../include/tally.h"
#include "heap.h"
#include "processor.h"

#define STACK_SIZE (64 * KIB)
#ifndef MARKS
#define MARKS 40
#endif

ALLOCATOR(lost_plain)
ALLOCATOR(lost_large)
ALLOCATOR(lost_for_a_while)
ALLOCATOR(lost_behind_freed)
ALLOCATOR(lost_behind_inherited)
ALLOCATOR(lost_before_top)
ALLOCATOR(kept_in_inherited)
ALLOCATOR(kept_in_moved)
ALLOCATOR(kept_in_register)
ALLOCATOR(kept_in_vector)
ALLOCATOR(kept_under_handler)
ALLOCATOR(kept_in_handler)
ALLOCATOR(kept_under_coroutine)
ALLOCATOR(kept_in_coroutine)
ALLOCATOR(kept_as_result)
ALLOCATOR(kept_by_epoll)

static volatile int ready;
static volatile long disguised;

static FRAME void lose(int count, void *(*allocate)(size_t), size_t size)
{
	TIMES(count)
	allocate(size);
}

static FRAME void hide(void)
{
	disguised = ~(long)lost_for_a_while(300);
}

static FRAME void marked(void)
{
	tally_mark("start");
	lose(2, lost_plain, 1000);
	hide();
	tally_mark("first");
	free((void *)~disguised);
	lose(3, lost_plain, 1000);
	tally_mark("second");
	lose(4, lost_plain, 1000);
}

static FRAME void marked_and_killed(void)
{
	marked();
	raise(SIGKILL);
}

/* Loses more for each line of input, and says so. */
static FRAME void serve(void)
{
	char line[2];
	do
		lose(5, lost_plain, 1000);
	while (write(1, "\n", 1) == 1 && read(0, line, sizeof(line)) > 0);
}

static void *be_ready(void)
{
	__atomic_fetch_add(&ready, 1, __ATOMIC_SEQ_CST);
	return NULL;
}

static void *resize_for_ever(void *largest)
{
	void **table = calloc(16, sizeof(void *));
	for (int i = 0; i < 16; i++)
		table[i] = kept_in_moved(40);
	be_ready();
	for (unsigned seed = 1;;) {
		void *obstacle = used(malloc(1 + rand_r(&seed) % 500));
		table = used(realloc(table, 128 + rand_r(&seed) % (size_t)largest));
		free(obstacle);
	}
}

static void *remap_for_ever(void *unused)
{
	void **table = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	table[7] = kept_in_moved(40);
	be_ready();
	for (;;)
		table = mremap(mremap(table, 4096, 8 * MIB, MREMAP_MAYMOVE), 8 * MIB, 4096, 0);
}

static void *spin_with_register(void *unused)
{
	SPIN_WITH_REGISTER(kept_in_register(50), ready);
	return NULL;
}

static void *spin_with_vector(void *unused)
{
	SPIN_WITH_VECTOR(kept_in_vector(60), ready);
	return NULL;
}

static FRAME void hold_for_ever(void *(*allocate)(size_t))
{
	void *volatile block = allocate(70);
	for (be_ready(); block;)
		pause();
}

static void wait_in_handler(int number)
{
	hold_for_ever(kept_in_handler);
}

static void wait_in_coroutine(void)
{
	hold_for_ever(kept_in_coroutine);
}

static FRAME void enter_handler(void *stack)
{
	void *volatile block = kept_under_handler(80);
	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = STACK_SIZE }, NULL);
	raise(SIGUSR1);
	free(block);
}

static FRAME void enter_coroutine(void *stack)
{
	void *volatile block = kept_under_coroutine(90);
	ucontext_t *contexts = calloc(2, sizeof(*contexts));
	/* Nothing but the coroutine's stack leads to the contexts. */
	getcontext(&contexts[1]);
	contexts[1].uc_stack = (stack_t){ .ss_sp = stack, .ss_size = STACK_SIZE };
	contexts[1].uc_link = &contexts[0];
	makecontext(&contexts[1], wait_in_coroutine, 0);
	swapcontext(&contexts[0], &contexts[1]);
	free(block);
}

static void *switch_to_block(void *enter)
{
	((void (*)(void *))enter)(malloc(STACK_SIZE));
	return NULL;
}

static void *switch_to_frame(void *enter)
{
	char stack[STACK_SIZE];
	((void (*)(void *))enter)(stack);
	return NULL;
}

static void *end_with_result(void *unused)
{
	void *block = kept_as_result(100);
	be_ready();
	return block;
}

static FRAME void give_to_kernel(void)
{
	epoll_ctl(epoll_create1(0), EPOLL_CTL_ADD, eventfd(0, 0),
		  &(struct epoll_event){ .data.ptr = kept_by_epoll(110) });
}

static void *grow_for_long(void *unused)
{
	void **list = NULL;
	be_ready();
	/* Each block has a page of the agent's table to itself. */
	TIMES(4000)
	{
		void **block = kept_in_moved(16 * KIB);
		*block = list;
		list = block;
		usleep(20);
	}
	return list;
}

static FRAME void growing(void)
{
	pthread_t thread;
	CHECK(!pthread_create(&thread, NULL, grow_for_long, NULL));
	while (!ready)
		usleep(1000);
	TIMES(5) tally_mark("");
}

static FRAME void busy(void)
{
	static const struct {
		void *(*run)(void *);
		void *argument;
	} threads[] = {
		{ resize_for_ever, (void *)1000 },
		{ resize_for_ever, (void *)(100 * KIB) },
		{ resize_for_ever, (void *)(64 * MIB) },
		{ remap_for_ever, NULL },
		{ spin_with_register, NULL },
		{ spin_with_vector, NULL },
		{ switch_to_block, enter_handler },
		{ switch_to_frame, enter_handler },
		{ switch_to_block, enter_coroutine },
		{ switch_to_frame, enter_coroutine },
		{ end_with_result, NULL },
	};
	const int count = sizeof(threads) / sizeof(*threads);
	sigaction(SIGUSR1,
		  &(struct sigaction){ .sa_handler = wait_in_handler, .sa_flags = SA_ONSTACK },
		  NULL);
	give_to_kernel();
	pthread_t thread;
	for (int i = 0; i < count; i++)
		CHECK(!pthread_create(&thread, NULL, threads[i].run, threads[i].argument));
	while (ready < count)
		usleep(1000);
	TIMES(MARKS)
	{
		usleep(1000);
		tally_mark("");
	}
}

static void **holders[300];

static FRAME void lose_in_child(void)
{
	lose(1000, lost_plain, 1000);
	lose(3, lost_large, 300 * KIB);
	for (int i = 0; i < 100; i++)
		holders[i][3] = kept_in_inherited(40);
	for (int i = 100; i < 200; i++)
		(holders[i] = used(malloc(64)))[3] = lost_behind_freed(90);
	for (int i = 100; i < 200; i++)
		free(holders[i]);
}

/* They go to the thread's cache, to a fast bin and to an ordinary one. */
static FRAME void free_inherited(void)
{
	for (int i = 200; i < 300; i++)
		holders[i][5] = lost_behind_inherited(24);
	for (int i = 200; i < 300; i++)
		free(holders[i]);
}

static void *lose_and_wait(void *unused)
{
	lose(1, lost_before_top, 5000);
	for (be_ready();;)
		pause();
}

static FRAME void forked(void)
{
	for (int i = 0; i < 300; i++)
		holders[i] = used(calloc(1, i % 2 ? 112 : 400));
	if (fork()) {
		wait(NULL);
		return;
	}
	pthread_t thread;
	pthread_create(&thread, NULL, lose_and_wait, NULL);
	while (!ready)
		usleep(1000);
	lose_in_child();
	free_inherited();
	for (int i = 100; i < 300; i++)
		holders[i] = NULL;
}

MODES(MODE(marked), MODE(marked_and_killed), MODE(serve), MODE(busy), MODE(growing), MODE(forked))
