/* Programs that say what is to be counted, or are told. */
#include <pthread.h>
#include <setjmp.h>
#include <sys/wait.h>
#include <unistd.h>
#include <valgrind/callgrind.h>

#include "modes.h"
#include "routines.h"

BURNER(burn_a);
BURNER(burn_b);
BURNER(burn_c);
ROUTINE(increment, "incq (%rdi); ret");

FRAME static void starts_and_stops(void)
{
	burn_a(1000);
	CALLGRIND_START_INSTRUMENTATION;
	burn_b(1000);
	CALLGRIND_STOP_INSTRUMENTATION;
	burn_c(1000);
	CALLGRIND_START_INSTRUMENTATION;
	CALLGRIND_START_INSTRUMENTATION;
	burn_b(1000);
	CALLGRIND_STOP_INSTRUMENTATION;
}

FRAME static void toggles(void)
{
	burn_a(1000);
	CALLGRIND_TOGGLE_COLLECT;
	burn_b(1000);
	CALLGRIND_TOGGLE_COLLECT;
	burn_c(1000);
}

FRAME static void dumps(void)
{
	burn_a(1000);
	CALLGRIND_ZERO_STATS;
	burn_b(1000);
	CALLGRIND_DUMP_STATS_AT("warm up");
	burn_a(1000);
	CALLGRIND_ZERO_STATS;
	burn_c(1000);
	CALLGRIND_DUMP_STATS;
	burn_c(2000);
}

FRAME static void *count_up(void *times)
{
	long counter = 0;
	while (counter < (long)times)
		increment((long)&counter);
	return NULL;
}

FRAME static void two_threads(void)
{
	pthread_t ids[2];
	count_up((void *)1000);
	burn_a(1000);
	CALLGRIND_START_INSTRUMENTATION;
	pthread_create(&ids[0], NULL, count_up, (void *)20000000);
	pthread_create(&ids[1], NULL, count_up, (void *)10000000);
	pthread_join(ids[0], NULL);
	pthread_join(ids[1], NULL);
	CALLGRIND_STOP_INSTRUMENTATION;
	count_up((void *)1000);
	burn_c(1000);
}

static jmp_buf landing;

FRAME static void bench_recursive(int depth)
{
	burn_b(1000);
	if (depth > 1)
		bench_recursive(depth - 1);
}

FRAME static void bench_escaping(void)
{
	burn_b(1000);
	longjmp(landing, 1);
}

ROUTINE(bench_jumping, "jmp burn_b");
ROUTINE(jumps_to_bench, "jmp bench_jumping");

FRAME static void *bench_thread(void *unused)
{
	burn_b(1000);
	return unused;
}

FRAME static void benchmarks(void)
{
	burn_a(1000);
	for (int i = 0; i < 2; i++) {
		bench_recursive(3);
		burn_c(1000);
	}
	if (!setjmp(landing))
		bench_escaping();
	burn_c(1000);
	jumps_to_bench(1000);
	burn_c(1000);
	pthread_t id;
	pthread_create(&id, NULL, bench_thread, NULL);
	pthread_join(id, NULL);
}

/* Runs the burner that each line names, and answers with a line. */
FRAME static void obeys(void)
{
	puts("ready");
	for (char line[8]; !fflush(stdout) && fgets(line, sizeof(line), stdin); puts("done"))
		(*line == 'a' ? burn_a : *line == 'b' ? burn_b : burn_c)(1000000);
}

MODES(MODE(starts_and_stops), MODE(toggles), MODE(dumps), MODE(two_threads), MODE(benchmarks),
      MODE(obeys))
