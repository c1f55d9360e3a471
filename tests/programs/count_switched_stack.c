/* Gets a signal on a stack above its own, with no call open there, as Go's systemstack can. */
#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "spin.h"

static void ignore(int number)
{
}

static FRAME void signal_on(char *stack_top)
{
	long number = SYS_tgkill;
	__asm__ volatile("xchg %%rsp, %[top]\n"
			 "syscall\n"
			 "xchg %%rsp, %[top]"
			 : [top] "+b"(stack_top), "+a"(number)
			 : "D"(getpid()), "S"(gettid()), "d"(SIGUSR1)
			 : "rcx", "r11", "memory");
}

static FRAME void hot(void)
{
	for (int i = 0; i < 1000000; i++)
		__asm__ volatile("");
}

static FRAME void inner(char *stack_top)
{
	signal_on(stack_top);
	hot();
}

static FRAME void *outer(void *stack_top)
{
	inner(stack_top);
	return NULL;
}

int main(void)
{
	_Alignas(16) char stack[1 << 16];
	signal(SIGUSR1, ignore);
	pthread_t thread;
	pthread_create(&thread, NULL, outer, stack + sizeof(stack));
	return pthread_join(thread, NULL);
}
