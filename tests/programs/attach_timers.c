/*
 * Threads that wait while a recorder attaches, each in a place that a timer could disturb. For each
 * line of input all of them, a new thread and a fork work for that many milliseconds.
 */
#include <alloca.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define SPIN_MEETS_TICK true
#include "heap.h"

#define GUARD_SIZE (64 * KIB) /* whole pages of any size */
#define WAITER_COUNT 4

static int milliseconds;
static sem_t may_work[WAITER_COUNT], is_done;
__thread stack_t own_stack;
static __thread volatile bool was_on_own_stack;

static stack_t guarded_stack(size_t size)
{
	char *guard = mmap(NULL, GUARD_SIZE + size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	mprotect(guard + GUARD_SIZE, size, PROT_READ | PROT_WRITE);
	return (stack_t){ .ss_sp = guard + GUARD_SIZE, .ss_size = size };
}

static void rest(int waiter)
{
	sem_post(&is_done);
	CHECK(!sem_wait(&may_work[waiter]));
}

static FRAME void *woken(void *unused)
{
	for (;;) {
		rest(0);
		spin(milliseconds);
	}
}

static FRAME void *cramped(void *stack_end)
{
	used(alloca((char *)__builtin_frame_address(0) - (char *)stack_end - KIB));
	for (;;) {
		rest(1);
		spin(milliseconds);
	}
}

static void handle_urgent(int number)
{
	was_on_own_stack = (size_t)((char *)&number - (char *)own_stack.ss_sp) < own_stack.ss_size;
}

static void check_own_stack(void)
{
	stack_t present;
	struct sigaction action;
	was_on_own_stack = false;
	raise(SIGURG);
	CHECK(was_on_own_stack);
	CHECK(!sigaltstack(NULL, &present) && present.ss_sp == own_stack.ss_sp);
	CHECK(!sigaction(SIGURG, NULL, &action) && action.sa_handler == handle_urgent);
}

static FRAME void *with_own_stack(void *unused)
{
	own_stack = guarded_stack(64 * KIB);
	sigaltstack(&own_stack, NULL);
	for (;;) {
		rest(2);
		check_own_stack();
		spin(milliseconds);
		check_own_stack();
	}
}

static void rest_in_handler(int number)
{
	rest(3);
}

static FRAME void *from_handler(void *unused)
{
	own_stack = guarded_stack(64 * KIB);
	sigaltstack(&own_stack, NULL);
	for (;;) {
		raise(SIGUSR1);
		check_own_stack();
		spin(milliseconds);
		check_own_stack();
	}
}

static FRAME void *newborn(void *unused)
{
	spin(milliseconds);
	return NULL;
}

static FRAME void forked(void)
{
	spin(milliseconds);
	_exit(0);
}

static void await_all(const char *word)
{
	for (int i = 0; i < WAITER_COUNT; i++)
		CHECK(!sem_wait(&is_done));
	dprintf(STDOUT_FILENO, "%s\n", word);
}

int main(void)
{
	sigaction(SIGURG,
		  &(struct sigaction){ .sa_handler = handle_urgent, .sa_flags = SA_ONSTACK }, NULL);
	sigaction(SIGUSR1,
		  &(struct sigaction){ .sa_handler = rest_in_handler, .sa_flags = SA_RESTART },
		  NULL);
	for (int i = 0; i < WAITER_COUNT; i++)
		sem_init(&may_work[i], 0, 0);
	sem_init(&is_done, 0, 0);
	pthread_t thread;
	pthread_attr_t small;
	stack_t stack = guarded_stack(128 * KIB);
	pthread_attr_init(&small);
	pthread_attr_setstack(&small, stack.ss_sp, stack.ss_size);
	pthread_create(&thread, &small, cramped, stack.ss_sp);
	pthread_create(&thread, NULL, woken, NULL);
	pthread_create(&thread, NULL, with_own_stack, NULL);
	pthread_create(&thread, NULL, from_handler, NULL);
	await_all("ready");
	for (char line[16]; fgets(line, sizeof(line), stdin); await_all("done")) {
		milliseconds = atoi(line);
		for (int i = 0; i < WAITER_COUNT; i++)
			sem_post(&may_work[i]);
		if (!fork())
			forked();
		int status;
		pthread_create(&thread, NULL, newborn, NULL);
		CHECK(!pthread_join(thread, NULL) && wait(&status) > 0 && !status);
	}
	return 0;
}
