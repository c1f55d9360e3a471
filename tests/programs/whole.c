/* Runs that are whole, though they look much like ones with a gap. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "modes.h"

#define MIB (1 << 20)

static void *volatile keep;

/* Under tally heap such a child never joins. */
static void fork_without_allocating(void)
{
	char *inherited = memset(keep = malloc(64 * MIB), 1, 64 * MIB);
	if (!fork()) {
		memset(inherited, 2, 64 * MIB);
		spin(100);
		_exit(0);
	}
	wait(NULL);
}

static void fork_fills_inherited_block(void)
{
	char *inherited = keep = malloc(64 * MIB);
	if (!fork()) {
		keep = malloc(1);
		keep = memset(inherited, 1, 64 * MIB);
		spin(30);
		_exit(0);
	}
	wait(NULL);
}

static void kill_without_waiting(void)
{
	int ends[2];
	char byte;
	if (pipe(ends))
		abort();
	pid_t child = fork();
	if (!child && write(ends[1], "", 1) == 1)
		pause();
	if (read(ends[0], &byte, 1) == 1)
		kill(child, SIGTERM);
}

static void failing_spawns(void)
{
	pid_t child;
	for (int i = 0; i < 300; i++)
		posix_spawnp(&child, "no-such-program", NULL, NULL, (char *[]){ "none", NULL },
			     environ);
}

static void tiny_blocks(void)
{
	for (int i = 0; i < 3000000; i++)
		keep = malloc(4);
}

/* The holes are too small for the next round. */
static void fragments(void)
{
	static void *blocks[4000];
	for (size_t size = 1000; size < 9000; size += 1000) {
		for (size_t i = 0; i < 4000; i++) {
			blocks[i] = memset(malloc(size), 1, size);
			keep = malloc(size / 16);
		}
		for (size_t i = 0; i < 4000; i++)
			free(blocks[i]);
	}
}

static void mapped_file(void)
{
	int fd = open(".", O_RDWR | O_TMPFILE, 0600);
	if (ftruncate(fd, 64 * MIB))
		abort();
	keep = mmap(NULL, 64 * MIB, PROT_READ, MAP_SHARED | MAP_POPULATE, fd, 0);
}

static pthread_barrier_t all_filled;

static void *fill_stack(void *unused)
{
	char array[4 * MIB];
	keep = memset(array, 1, sizeof(array));
	pthread_barrier_wait(&all_filled);
	pause();
	keep = NULL;
	return NULL;
}

static void large_stacks(void)
{
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 8 * MIB);
	pthread_barrier_init(&all_filled, NULL, 17);
	pthread_t thread;
	for (int i = 0; i < 16; i++)
		pthread_create(&thread, &attributes, fill_stack, NULL);
	pthread_barrier_wait(&all_filled);
}

MODES(MODE(fork_without_allocating), MODE(fork_fills_inherited_block), MODE(kill_without_waiting),
      MODE(failing_spawns), MODE(tiny_blocks), MODE(fragments), MODE(mapped_file),
      MODE(large_stacks))
