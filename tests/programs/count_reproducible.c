/* Prints what differs from run to run, and has threads whose order decides their work. */
#include <cpuid.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <x86intrin.h>

#include "heap.h"

static void print_random(void)
{
	unsigned long number = 0;
	CHECK(getrandom(&number, sizeof(number), 0) == sizeof(number));
	printf("%lx\n", number);
	fflush(stdout);
}

static void *draw_in_thread(void *unused)
{
	print_random();
	return NULL;
}

static void chance(void)
{
	printf("%lx\n", *(unsigned long *)getauxval(AT_RANDOM));
	print_random();
	unsigned long long numbers[5] = { 0 };
	int fd = dup(open("/dev/urandom", O_RDONLY));
	CHECK(read(fd, numbers, 8) == 8);
	CHECK(readv(fd, (struct iovec[]){ { numbers + 1, 5 }, { numbers + 2, 7 } }, 2) == 12);
	CHECK(_rdrand64_step(numbers + 3) && _rdrand32_step((unsigned *)(numbers + 4)));
	for (int i = 0; i < 5; i++)
		printf("%llx\n", numbers[i]);
	unsigned core;
	printf("%llu\n", __rdtsc());
	printf("%llu\n", __rdtscp(&core));
	TIMES(2) in_threads(1, draw_in_thread);
	TIMES(2)
	{
		if (!fork())
			execl("/proc/self/exe", "child", "print_random", NULL);
		wait(NULL);
	}
}

static void *print_stack(void *unused)
{
	printf("%p %p\n", __builtin_frame_address(0), malloc(1));
	return NULL;
}

static void addresses(void)
{
	char *large = malloc(4 * MIB), *neighbour = malloc(MIB);
	memset(large, 7, 4 * MIB);
	printf("%p %p %p %p\n", addresses, puts, large, neighbour);
	large = realloc(large, 64 * MIB);
	CHECK(large[4 * MIB - 1] == 7);
	free(neighbour);
	printf("%p %p %p %s\n", large, malloc(MIB), environ, getenv("LAST"));
	printf("%p %lx\n", getenv("LAST"), getauxval(AT_SYSINFO_EHDR));
	print_stack(NULL);
	in_threads(1, print_stack);
	pthread_attr_t own;
	void *stack;
	size_t size;
	CHECK(!pthread_getattr_np(pthread_self(), &own) &&
	      !pthread_attr_getstack(&own, &stack, &size));
	CHECK((size_t)((char *)&own - (char *)stack) < size);
}

static void processor(void)
{
	printf("%d %d %d %d %ld\n", !!__builtin_cpu_supports("sse4.2"),
	       !!__builtin_cpu_supports("avx2"), !!__builtin_cpu_supports("avx512f"),
	       !!__builtin_cpu_is("intel"), sysconf(_SC_LEVEL3_CACHE_SIZE));
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t change = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t barrier;
static volatile unsigned long order, step;
static int there[2], back[2];

static void *contend(void *number)
{
	TIMES(100000)
	{
		pthread_mutex_lock(&lock);
		order = order * 31 + (long)number;
		pthread_mutex_unlock(&lock);
	}
	return NULL;
}

static void *take_steps(void *number)
{
	TIMES(50)
	{
		pthread_barrier_wait(&barrier);
		pthread_mutex_lock(&lock);
		for (; step % 4 != (unsigned long)number; order++)
			pthread_cond_wait(&change, &lock);
		step++;
		pthread_cond_broadcast(&change);
		pthread_mutex_unlock(&lock);
	}
	return NULL;
}

static void *spin_for_turn(void *number)
{
	TIMES(10)
	{
		while (step % 2 != (unsigned long)number)
			order++;
		step++;
	}
	return NULL;
}

static void *talk(void *number)
{
	char byte = 0;
	TIMES(200)
	{
		CHECK(number || write(there[1], &byte, 1) == 1);
		CHECK(read(number ? there[0] : back[0], &byte, 1) == 1);
		CHECK(!number || write(back[1], &byte, 1) == 1);
		order = order * 31 + (long)number;
	}
	return NULL;
}

static void threads(void)
{
	CHECK(!pipe(there) && !pipe(back) && !pthread_barrier_init(&barrier, NULL, 4));
	in_threads(4, contend);
	in_threads(4, take_steps);
	in_threads(2, spin_for_turn);
	in_threads(2, talk);
	printf("%lx\n", order);
}

MODES(MODE(print_random), MODE(chance), MODE(addresses), MODE(processor), MODE(threads))
