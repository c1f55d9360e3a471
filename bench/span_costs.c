/* Prints the nanoseconds that one span takes: `span_costs header|direct|pointer COUNT`. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "tally.h"

static volatile long sink;

static __attribute__((noipa)) void touch(long value)
{
	sink = value;
}

/* These have frames, as nearly all functions do that are worth timing. */
static __attribute__((noipa)) void handle_request(long value)
{
	touch(value);
	touch(value);
	sink = value;
}

static __attribute__((noipa)) void handle_callback(long value)
{
	touch(value);
	touch(value);
	sink = -value;
}

static void (*volatile callback)(long) = handle_callback;

/* CPU time, which has the kernel's work on a probe, and not that of other programs. */
static double now(void)
{
	struct timespec time;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return EXIT_FAILURE;
	long count = strtol(argv[2], NULL, 10);
	double start = now();
	for (long i = 0; i < count && *argv[1] == 'h'; i++) {
		tally_span_begin("handle_request");
		tally_span_end();
	}
	for (long i = 0; i < count && *argv[1] == 'd'; i++)
		handle_request(i);
	for (long i = 0; i < count && *argv[1] == 'p'; i++)
		callback(i);
	printf("%f\n", (now() - start) / (double)count);
	return EXIT_SUCCESS;
}
