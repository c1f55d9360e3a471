/*
 * Prints its pid, then spins until its input ends, and prints "done". Each "t" in the input
 * starts a thread that spins for 100 ms and then prints "thread done". With an argument, a second
 * thread spins from the start.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "spin.h"

static FRAME void *early_thread(void *unused)
{
	for (;;)
		spin(100);
	return NULL;
}

static FRAME void *late_thread(void *unused)
{
	spin(100);
	puts("thread done");
	return NULL;
}

static FRAME void serve(void)
{
	pthread_t thread;
	for (char request = 0; read(STDIN_FILENO, &request, 1) != 0; request = 0) {
		if (request == 't')
			pthread_create(&thread, NULL, late_thread, NULL);
		spin(5);
	}
}

FRAME int main(int argc, char **argv)
{
	pthread_t thread;
	if (argc > 1)
		pthread_create(&thread, NULL, early_thread, NULL);
	setlinebuf(stdout);
	fcntl(STDIN_FILENO, F_SETFL, O_NONBLOCK);
	printf("%d\n", getpid());
	serve();
	puts("done");
	return 0;
}
