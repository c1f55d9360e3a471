/* Direct and mutual recursion, in two threads. The argument sets how long it runs. */
#include <pthread.h>
#include <stdlib.h>

#define KEPT __attribute__((noipa))

static volatile long sink;
static int size;

KEPT static void leaf(void)
{
	for (int i = 0; i < 20; i++)
		sink += i;
}

KEPT static void fibonacci(int n)
{
	if (n > 1) {
		fibonacci(n - 1);
		fibonacci(n - 2);
	}
	leaf();
	sink++;
}

static void odd(int n);

KEPT static void even(int n)
{
	if (n)
		odd(n - 1);
	leaf();
	sink++;
}

KEPT static void odd(int n)
{
	if (n)
		even(n - 1);
	sink++;
}

KEPT static void *worker(void *unused)
{
	fibonacci(size);
	return unused;
}

int main(int argc, char **argv)
{
	size = argc > 1 ? atoi(argv[1]) : 10;
	pthread_t thread;
	pthread_create(&thread, NULL, worker, NULL);
	pthread_join(thread, NULL);
	for (int round = 0; round < 3; round++)
		even(9);
	fibonacci(size);
	return 0;
}
