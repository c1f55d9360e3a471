/* Starts waves of threads, of which the Nth is named N and runs 2 * N + 1 instructions in work. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define MAX_AT_ONCE 64

void work(long rounds);
__asm__(".type work, @function\n"
	"work: dec %rdi\n"
	"jnz work\n"
	"ret\n"
	".size work, . - work");

static void *run(void *number)
{
	char name[16];
	snprintf(name, sizeof(name), "%ld", (long)number);
	pthread_setname_np(pthread_self(), name);
	work((long)number);
	return NULL;
}

int main(int argc, char **argv)
{
	long count = atol(argv[1]), at_once = atol(argv[2]);
	pthread_t threads[MAX_AT_ONCE];
	for (long done = 0; done < count; done += at_once) {
		for (long i = 0; i < at_once; i++)
			pthread_create(&threads[i], NULL, run, (void *)(done + i + 1));
		for (long i = 0; i < at_once; i++)
			pthread_join(threads[i], NULL);
	}
}
