/* Each mode allocates in a pattern whose figures are known. */
#include <malloc.h>

#include "heap.h"

ALLOCATOR(early)
ALLOCATOR(steady)
ALLOCATOR(late)

/* Each of the three is at its own highest at another moment than the whole. */
static FRAME void peak(void)
{
	void *small = early(300);
	free(early(5 * MIB));
	steady(2 * MIB + 1);
	void *big = late(4 * MIB + 7);
	free(small);
	usleep(100000);
	free(big);
	steady(3 * MIB);
}

static FRAME void temporaries(void)
{
	TIMES(70)
	free(early(10));
	TIMES(30)
	{
		void *outer = steady(100);
		late(1000 + repeat);
		free(outer);
	}
}

static FRAME void slack(void)
{
	size_t sum = 0;
	TIMES(500)
	sum += malloc_usable_size(early(repeat)) - repeat;
	printf("%zu\n", sum);
}

static FRAME void untouched(void)
{
	memset(early(8 * MIB), 1, 8 * MIB);
	memset(steady(64 * MIB), 1, 16 * MIB);
	free(late(512 * MIB));
}

static FRAME void spike(void)
{
	void *block = early(64 * MIB);
	memset(block, 1, 64 * MIB);
	free(block);
}

#define THREADS 4
#define ROUNDS 20000

static void *handed_over[THREADS][ROUNDS];
static pthread_barrier_t barrier;

static FRAME void *exchange(void *number)
{
	TIMES(ROUNDS)
	{
		handed_over[(long)number][repeat] = early(100);
		free(steady(24));
	}
	pthread_setname_np(pthread_self(), "exchanger");
	pthread_barrier_wait(&barrier);
	TIMES(ROUNDS - 10)
	free(handed_over[((long)number + 1) % THREADS][repeat]);
	return NULL;
}

static FRAME void threads(void)
{
	pthread_barrier_init(&barrier, NULL, THREADS);
	in_threads(THREADS, exchange);
}

static pthread_key_t key;

static FRAME void destroy_value(void *value)
{
	free(value);
	late(11);
}

static FRAME void *short_lived(void *unused)
{
	pthread_setspecific(key, early(50));
	return NULL;
}

static FRAME void many_threads(void)
{
	pthread_key_create(&key, destroy_value);
	TIMES(300)
	in_threads(5, short_lived);
}

ALLOCATOR(before_libraries)
ALLOCATOR(before_main)
ALLOCATOR(after_main)

static void *freed_at_exit;

static void preinitialize(int argc, char **argv)
{
	if (argc > 1 && !strcmp(argv[1], "outside_main"))
		freed_at_exit = before_libraries(11);
}

__attribute__((section(".preinit_array"),
	       used)) static void (*preinitializer)(int, char **) = preinitialize;

__attribute__((constructor)) static void construct(void)
{
	if (freed_at_exit)
		before_main(22);
}

__attribute__((destructor)) static void destruct(void)
{
	if (freed_at_exit)
		after_main(33);
	free(freed_at_exit);
}

static FRAME void outside_main(void)
{
}

static FRAME void nothing(void)
{
}

static FRAME void very_many(void)
{
	TIMES(10000000)
	{
		free(early(16));
		free(late(200));
	}
}

/* 200 MB from each: in small blocks, in a rhythm that a fixed stride would follow, and in large. */
static FRAME void mixture(void)
{
	TIMES(3125000)
	{
		free(early(64));
		void *block = steady(64);
		if (repeat % 10)
			free(block);
	}
	TIMES(100)
	free(late(2000000));
}

MODES(MODE(peak), MODE(temporaries), MODE(slack), MODE(untouched), MODE(spike), MODE(threads),
      MODE(many_threads), MODE(outside_main), MODE(nothing), MODE(very_many), MODE(mixture))
