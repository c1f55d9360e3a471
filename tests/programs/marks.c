/* Users of tally.h and of igprof_dump_now(). Valid as C and as C++. */
#define SPIN_MEETS_TICK 1
#include "../../include/tally.h"
#include "heap.h"

ALLOCATOR(loading)
ALLOCATOR(serving)

static FRAME void phases(void)
{
	void *table = loading(5000);
	tally_mark("loaded");
	TIMES(30)
	serving(100);
	free(table);
	void (*dump)(const char *) = (void (*)(const char *))dlsym(RTLD_DEFAULT, "igprof_dump_now");
	if (dump)
		dump("served");
	serving(7);
}

static FRAME void take_from_pool(char *block)
{
	tally_pool_alloc(block, 12);
}

/* The first block shares its address with the pool, and all lie closer than malloc()'s would. */
static FRAME void pool(void)
{
	char *memory = (char *)loading(1200);
	TIMES(100)
	take_from_pool(memory + 12 * repeat);
	TIMES(60)
	tally_pool_free(memory + 12 * repeat);
	take_from_pool(memory);
}

/* Prints its pid, then allocates 100 bytes and answers for each line of its input. */
static FRAME void server(void)
{
	dprintf(STDOUT_FILENO, "%d\n", getpid());
	for (char byte; read(STDIN_FILENO, &byte, 1) == 1;) {
		serving(100);
		spin(50);
		CHECK(write(STDOUT_FILENO, "\n", 1) == 1);
	}
}

MODES(MODE(phases), MODE(pool), MODE(server))
