/* What lost_*() allocate is unreachable at exit, and what kept_*() allocate is still referenced. */
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "heap.h"

ALLOCATOR(lost_plain)
ALLOCATOR(lost_list)
ALLOCATOR(lost_cycle)
ALLOCATOR(lost_large)
ALLOCATOR(lost_behind_freed)
ALLOCATOR(lost_in_thread)
ALLOCATOR(kept_global)
ALLOCATOR(kept_list)
ALLOCATOR(kept_interior)
ALLOCATOR(kept_empty)
ALLOCATOR(kept_thread_local)
ALLOCATOR(kept_specific)
ALLOCATOR(kept_in_mapping)
ALLOCATOR(kept_by_running_thread)
ALLOCATOR(kept_on_stack)

static void *volatile globals[5];
static __thread void *volatile thread_local_block;
static pthread_barrier_t barrier;

static void **chain(void *(*allocate)(size_t), int length, void ***last)
{
	void **head = NULL;
	TIMES(length)
	{
		void **node = allocate(24);
		*node = head;
		*last = head ? *last : node;
		head = node;
	}
	return head;
}

static FRAME void *lose_and_end(void *unused)
{
	lost_in_thread(70);
	return NULL;
}

static FRAME void *keep_and_wait(void *unused)
{
	void *block = kept_by_running_thread(80);
	pthread_barrier_wait(&barrier);
	for (;; pause())
		used(block);
	return NULL;
}

static FRAME void keep(void)
{
	void **last;
	globals[0] = kept_global(10);
	globals[1] = chain(kept_list, 50000, &last);
	globals[2] = (char *)kept_interior(300) + 123;
	globals[3] = kept_empty(0);
	thread_local_block = kept_thread_local(40);
	pthread_key_t key;
	pthread_key_create(&key, NULL);
	pthread_setspecific(key, kept_specific(50));
	void **mapping =
		mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	mapping[5000] = kept_in_mapping(60);
	pthread_t thread;
	pthread_barrier_init(&barrier, NULL, 2);
	pthread_create(&thread, NULL, keep_and_wait, NULL);
	pthread_barrier_wait(&barrier);
}

static FRAME void lose(void)
{
	void **last;
	in_threads(1, lose_and_end);
	chain(lost_list, 100, &last);
	void *first = chain(lost_cycle, 3, &last);
	*last = first;
	lost_large(3 * MIB);
	void **holder = used(malloc(200));
	holder[10] = lost_behind_freed(90);
	free(used(holder));
	TIMES(5)
	lost_plain(1000);
}

static FRAME void by_return(void)
{
	keep();
	lose();
}

static FRAME void by_exit(void)
{
	void *volatile block = kept_on_stack(20);
	by_return();
	exit(!block);
}

/* What the parent allocated and mapped holds the child's blocks. */
static FRAME void in_child(void)
{
	void **block = globals[0] = used(malloc(100));
	void **mapping =
		mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (fork()) {
		wait(NULL);
		return;
	}
	block[3] = kept_global(10);
	mapping[5000] = kept_in_mapping(60);
	used(mapping);
	lost_large(3 * MIB);
	TIMES(5)
	lost_plain(1000);
}

static FRAME void allocate_deep_down(int depth)
{
	if (depth) {
		allocate_deep_down(depth - 1);
		used(NULL);
		return;
	}
	pthread_barrier_wait(&barrier);
	for (;;)
		free(used(malloc(8)));
}

/* Each allocation in a handler has its whole stack walked, which keeps the thread in the agent. */
static void keep_and_allocate(int number)
{
	void *volatile block = kept_on_stack(20);
	allocate_deep_down(20000);
	free(block);
}

static void *raise_signal(void *unused)
{
	raise(SIGUSR1);
	return NULL;
}

static FRAME void while_allocating(void)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = keep_and_allocate }, NULL);
	pthread_barrier_init(&barrier, NULL, 2);
	pthread_t thread;
	pthread_create(&thread, NULL, raise_signal, NULL);
	pthread_barrier_wait(&barrier);
	usleep(50000);
}

/* What is left is the upper half of a pointer, and an int of 1 in the lower. */
static FRAME void lost_aligned(void)
{
	globals[4] = (char *)aligned_alloc(4096L * MIB, 4096) + 1;
}

static FRAME void clear_stack(void)
{
	char below[64 << 10] = { 0 };
	used(below);
}

/* jemalloc keeps the start of each gigabyte that it uses in a thread-local variable. */
static FRAME void on_gigabyte(void)
{
	lost_aligned();
	clear_stack();
}

static FRAME void by_kill(void)
{
	by_return();
	kill(getpid(), SIGKILL);
}

MODES(MODE(by_return), MODE(by_exit), MODE(in_child), MODE(while_allocating), MODE(on_gigabyte),
      MODE(by_kill))
