/* Resident memory of known parts. Each mode prints the kernel's figure at its mark "full". */
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "../../include/tally.h"
#include "heap.h"

#define PAGE getpagesize()
#define BLOCK_SIZE 248 /* takes 256 bytes from every allocator */
#define BLOCKS_PER_PAGE (PAGE / 256)
#define THREADS 4

ALLOCATOR(survivor)
ALLOCATOR(passing)
ALLOCATOR(packed)
ALLOCATOR(large)

static void *filled(void *memory, size_t size)
{
	return used(memset(memory, 1, size));
}

static void mark_full(void)
{
	char text[100] = "";
	tally_mark("full");
	CHECK(read(open("/proc/self/statm", O_RDONLY), text, sizeof(text) - 1) > 0);
	dprintf(STDOUT_FILENO, "%ld\n", atol(strchr(text, ' ')) * PAGE);
}

/* One block of each page survives. Returns the others. */
static void **interleave(long size)
{
	void **list = NULL;
	TIMES(size / PAGE * BLOCKS_PER_PAGE)
	{
		bool survives = repeat % BLOCKS_PER_PAGE == 0;
		void **block =
			filled(survives ? survivor(BLOCK_SIZE) : passing(BLOCK_SIZE), BLOCK_SIZE);
		if (!survives) {
			*block = list;
			list = block;
		}
	}
	return list;
}

static void free_list(void **list)
{
	for (void **next; list; list = next) {
		next = *list;
		free(list);
	}
}

static FRAME void fragmented(void)
{
	free_list(interleave(64 * MIB));
	mark_full();
}

static pthread_barrier_t all_there;

static void *fragment_and_stay(void *unused)
{
	char frame[2 * MIB];
	filled(frame, sizeof(frame));
	void **list = interleave(64 * MIB / THREADS);
	pthread_barrier_wait(&all_there);
	free_list(list);
	pthread_barrier_wait(&all_there);
	pause();
	return NULL;
}

static void *map(size_t size, int flags, int fd)
{
	return mmap(NULL, size, PROT_READ | PROT_WRITE, flags, fd, 0);
}

static void read_pages(const volatile char *memory, size_t size)
{
	for (size_t i = 0; i < size; i += PAGE)
		(void)memory[i];
}

static FRAME void all_parts(void)
{
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 4 * MIB);
	pthread_barrier_init(&all_there, NULL, THREADS + 1);
	TIMES(THREADS)
	CHECK(!pthread_create(&(pthread_t){ 0 }, &attributes, fragment_and_stay, NULL));
	pthread_barrier_wait(&all_there); /* none frees what another could use */
	pthread_barrier_wait(&all_there);
	TIMES(8)
	filled(large(4 * MIB), 3 * MIB);
	char *own = filled(map(100 * MIB, MAP_PRIVATE | MAP_ANONYMOUS, -1), 20 * MIB);
	read_pages(own, 100 * MIB); /* which takes no memory */
	filled(map(12 * MIB, MAP_SHARED | MAP_ANONYMOUS, -1), 12 * MIB);
	int file = open("mapped", O_RDWR | O_CREAT, 0600);
	CHECK(!ftruncate(file, 16 * MIB));
	read_pages(map(16 * MIB, MAP_PRIVATE, file), 16 * MIB);
	mark_full();
}

/* Sizes of every kind, most of which each allocator rounds up. Prints their sum first. */
static FRAME void compact(void)
{
	long sum = 0;
	for (unsigned seed = 1; sum < 96 * MIB;) {
		size_t size = 1 + rand_r(&seed) % (8 << rand_r(&seed) % (sum < 64 * MIB ? 8 : 16));
		filled(packed(size), size);
		sum += (long)size;
	}
	dprintf(STDOUT_FILENO, "%ld\n", sum);
	mark_full();
}

static void wait_for_line(void)
{
	char byte;
	CHECK(write(STDOUT_FILENO, "\n", 1) == 1 && read(STDIN_FILENO, &byte, 1) == 1);
}

static FRAME void killed(void)
{
	free_list(interleave(64 * MIB));
	wait_for_line();
	raise(SIGKILL);
}

static FRAME void tidy(void)
{
	void *block = filled(large(64 * MIB), 64 * MIB);
	wait_for_line();
	free(block);
}

/* Leaves 32 MiB of small blocks, 32 MiB free among them, and a large one that is still untouched.
 */
static void *grow_old(void)
{
	void **list = NULL;
	TIMES(32 * MIB / 256)
	{
		void **block = filled(passing(BLOCK_SIZE), BLOCK_SIZE);
		*block = list;
		list = block;
	}
	TIMES(32 * MIB / 256)
	filled(packed(BLOCK_SIZE), BLOCK_SIZE);
	void *untouched = large(16 * MIB);
	free_list(list);
	return untouched;
}

static FRAME void forked(void)
{
	void *untouched = grow_old();
	int status;
	if (fork())
		exit(wait(&status) < 0 || status);
	free(passing(1));
	filled(untouched, 16 * MIB);
	tally_mark("joined");
	fragmented();
}

static FRAME void attached(void)
{
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	void *untouched = grow_old();
	wait_for_line();
	filled(untouched, 16 * MIB);
	free_list(interleave(64 * MIB));
	wait_for_line();
}

MODES(MODE(fragmented), MODE(all_parts), MODE(compact), MODE(killed), MODE(tidy), MODE(forked),
      MODE(attached))
