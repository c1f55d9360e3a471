/* Starts threads that do nothing, one after the other. */
#include <pthread.h>
#include <stdlib.h>

static void *do_nothing(void *unused)
{
	return NULL;
}

int main(int argc, char **argv)
{
	for (long left = strtol(argv[1], NULL, 10); left > 0; left--) {
		pthread_t thread;
		if (pthread_create(&thread, NULL, do_nothing, NULL) || pthread_join(thread, NULL))
			return 1;
	}
}
