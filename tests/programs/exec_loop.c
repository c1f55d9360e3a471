/* Runs itself again without end, each time from the last of many threads. */
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#define THREAD_COUNT 60

static char *program;

static void *idle(void *unused)
{
	pause();
	return NULL;
}

static void *run_again(void *unused)
{
	usleep(1000);
	execl(program, program, "again", NULL);
	return NULL;
}

int main(int argc, char **argv)
{
	program = argv[0];
	if (argc == 1) {
		puts("ready");
		fflush(stdout);
	}
	pthread_t thread;
	for (int i = 0; i < THREAD_COUNT; i++)
		pthread_create(&thread, NULL, idle, NULL);
	pthread_create(&thread, NULL, run_again, NULL);
	pause();
}
