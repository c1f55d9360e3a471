/* Works in two functions by turns, and logs the clock time of each change. */
#include <stdio.h>

#include "spin.h"

#define ROUNDS 3

static FRAME void first(void)
{
	spin(40);
}

static FRAME void second(void)
{
	spin(40);
}

static void log_time(void)
{
	struct timespec now;
	clock_gettime(CLOCK_REALTIME, &now);
	printf("%ld.%06ld\n", now.tv_sec, now.tv_nsec / 1000);
}

int main(void)
{
	for (int i = 0; i < ROUNDS; i++) {
		log_time();
		first();
		log_time();
		second();
	}
	log_time();
	return 0;
}
