/*
 * Loads ./0.so, ./1.so and so on, as many as the first argument says, and then calls each for as
 * many microseconds as the second.
 * With -DLIBRARY this is the library, and -DPADDING=BYTES makes its file larger.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#ifdef LIBRARY
#ifdef PADDING
const char padding[PADDING] = { 1 };
#endif

void *in_library(void *(*work)(long), long microseconds)
{
	void *volatile block = work(microseconds);
	return block;
}
#else
static long cpu_microseconds(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static void *work(long microseconds)
{
	for (long end = cpu_microseconds() + microseconds; cpu_microseconds() < end;) {
		for (volatile int i = 0; i < 10000; i++)
			continue;
	}
	void *volatile block = malloc(1000);
	return block;
}

int main(int argc, char **argv)
{
	int count = atoi(argv[1]);
	void *(**functions)(void *(*)(long), long) = calloc(count, sizeof(*functions));
	char path[32];
	for (int i = 0; i < count; i++) {
		sprintf(path, "./%d.so", i);
		void *library = dlopen(path, RTLD_NOW);
		if (!library)
			return 1;
		functions[i] = dlsym(library, "in_library");
	}
	for (int i = 0; i < count; i++)
		functions[i](work, atol(argv[2]));
	return 0;
}
#endif
