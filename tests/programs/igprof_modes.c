/* Known amounts of what each of igprof's modes measures. */
#include <dlfcn.h>
#include <fcntl.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "modes.h"

#define PAGE 4096

static void *volatile kept;

static FRAME void odd_sizes(void)
{
	size_t usable = 0;
	for (int i = 0; i < 10; i++)
		usable += malloc_usable_size(kept = malloc(30));
	dprintf(STDOUT_FILENO, "%zu\n", usable);
}

static FRAME char *pages(int count, int zeros)
{
	char *block = kept = aligned_alloc(PAGE, (size_t)count * PAGE);
	memset(block, 1, (size_t)count * PAGE);
	memset(kept, 0, (size_t)zeros * PAGE);
	return kept;
}

static FRAME void zero_pages(void)
{
	free(pages(8, 3));
	pages(8, 2);
}

static FRAME void descriptors(void)
{
	for (int i = 0; i < 5; i++)
		close(open("/dev/null", O_RDONLY));
	open("/dev/null", O_RDONLY);
}

static FRAME void sleeper(void)
{
	struct timespec left = { .tv_nsec = 300000000 };
	while (nanosleep(&left, &left))
		continue;
}

static FRAME void work_and_sleep(void)
{
	spin(300);
	sleeper();
}

static FRAME void dump_elsewhere(void)
{
	void (*dump_now)(const char *) = dlsym(RTLD_DEFAULT, "igprof_dump_now");
	kept = malloc(1000);
	if (chdir("elsewhere"))
		abort();
	dump_now("plain.gz");
	dump_now(NULL);
}

static FRAME void wait_for_input(void)
{
	kept = malloc(1000);
	char byte = '\n';
	if (write(STDOUT_FILENO, &byte, 1) < 0 || read(STDIN_FILENO, &byte, 1) < 0)
		abort();
	kept = malloc(500);
}

static FRAME void crash(void)
{
	kept = malloc(1000);
	abort();
}

MODES(MODE(odd_sizes), MODE(zero_pages), MODE(descriptors), MODE(work_and_sleep),
      MODE(dump_elsewhere), MODE(wait_for_input), MODE(crash))
