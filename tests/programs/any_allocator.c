/*
 * Known allocations through the allocator that a macro chooses. It says "ready", works once a line
 * has come, says "done", and ends with its input.
 */
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define APART __attribute__((noinline, noclone))

#if defined(OWN_MALLOC) || defined(POOL)
/* It is so simple that its callers keep their values in registers that any other call would change.
 */
static char *room;
static size_t used;

static inline __attribute__((always_inline)) void *carve(size_t size)
{
	size_t *header = (size_t *)(room + __atomic_fetch_add(&used, (size + 23) & -8, 0));
	*header = size;
	return header + 2;
}

static inline __attribute__((always_inline)) void *copy(void *to, const void *from, size_t size)
{
	size_t had = from ? ((const size_t *)from)[-2] : 0;
	return memcpy(to, from ?: "", had < size ? had : size);
}
#endif

#if defined(OWN_MALLOC)
static _Alignas(16) char arena[8 << 20];
static char *room = arena;

#ifdef INLINED
__attribute__((always_inline))
#else
APART
#endif
void *
malloc(size_t size)
{
	return carve((size + 15) & -16);
}

APART void free(void *block)
{
	__asm__ volatile("" : : "r"(block));
}

APART void *calloc(size_t count, size_t each)
{
	return malloc(count * each);
}

APART void *realloc(void *old, size_t size)
{
	void *block = copy(malloc(size), old, size);
	free(old);
	return block;
}
#endif

#if defined(POOL)
APART void *pool_get(int *pool, size_t size)
{
	++*(volatile int *)pool;
	return carve(size);
}

APART void pool_put(int *pool, void *block)
{
	*(volatile int *)pool -= !!block;
}

APART void *pool_resize(int *pool, void *old, size_t size)
{
	return copy(pool_get(pool, size), old, size);
}

int pool;
#define ALLOCATE(size) pool_get(&pool, size)
#define ZEROS(count, each) pool_get(&pool, (count) * (each))
#define RESIZE(block, size) pool_resize(&pool, block, size)
#define RELEASE(block) pool_put(&pool, block)
#elif defined(MALLOCX)
void *mallocx(size_t size, int flags);
void *rallocx(void *old, size_t size, int flags);
void dallocx(void *block, int flags);
#define ALLOCATE(size) mallocx(size, 0)
#define ZEROS(count, each) mallocx((count) * (each), 0x40)
#define RESIZE(block, size) rallocx(block, size, 0)
#define RELEASE(block) dallocx(block, 0)
#else
#ifndef PREFIX
#define PREFIX
#endif
#define JOIN(prefix, name) prefix##name
#define NAMED(prefix, name) JOIN(prefix, name)
#define ALLOCATE NAMED(PREFIX, malloc)
#define ZEROS NAMED(PREFIX, calloc)
#define RESIZE NAMED(PREFIX, realloc)
#define RELEASE NAMED(PREFIX, free)
void *ALLOCATE(size_t size);
void *ZEROS(size_t count, size_t each);
void *RESIZE(void *old, size_t size);
void RELEASE(void *block);
#endif

void *blocks[2000];
size_t block_count;

static APART void before(void)
{
	for (int i = 0; i < 500; i++)
		blocks[block_count++] = ALLOCATE(200);
}

static APART void keep(void)
{
	for (int i = 0; i < 1000; i++)
		blocks[block_count++] = memset(ALLOCATE(100), 1, 100);
}

static APART void zeros(void)
{
	for (int i = 0; i < 100; i++)
		blocks[block_count++] = ZEROS(10, 30);
}

static APART void grow(void)
{
	for (int i = 0; i < 10; i++)
		blocks[block_count++] = RESIZE(ALLOCATE(50), 5000);
}

static APART void grow_old(void)
{
	blocks[0] = RESIZE(blocks[0], 777);
	for (int i = 1; i < 500; i++)
		RELEASE(blocks[i]);
}

/* Its sums stay in scratch registers across the calls, if the compiler can see that they may. */
static APART void churn(void)
{
	uint64_t a = 1, b = 2, c = 3, d = 4, e = 5, f = 6, g = 7;
	double sum = 0;
	for (int i = 0; i < 10000; i++) {
		RELEASE(ALLOCATE(64));
		a += b, b += c, c += d, d += e, e += f, f += g, g += i, sum += i;
		__asm__("" : "+r"(a), "+r"(b), "+r"(c), "+r"(d), "+r"(e), "+r"(f), "+r"(g));
	}
	if (sum != 49995000 || a != UINT64_C(4938196049715898067))
		abort();
}

static APART void *in_thread(void *unused)
{
	churn();
	blocks[block_count++] = ALLOCATE(1 << 20);
	return NULL;
}

static APART void map_own(void)
{
	char *own = mmap(NULL, 3 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	munmap(own, 1 << 20);
	own[1 << 20] = 1;
}

static void say_and_wait(const char *line)
{
	char byte = 0;
	if (write(STDOUT_FILENO, line, strlen(line)) < 0)
		abort();
	while (byte != '\n' && read(STDIN_FILENO, &byte, 1) > 0)
		continue;
}

int main(void)
{
#ifdef POOL
	room = mmap(NULL, 8 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
#endif
	before();
	say_and_wait("ready\n");
	keep();
	zeros();
	grow();
	grow_old();
	map_own();
	pthread_t thread;
	pthread_create(&thread, NULL, in_thread, NULL);
	pthread_join(thread, NULL);
	say_and_wait("done\n");
	return 0;
}
