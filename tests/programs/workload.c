/*
 * Spends 100 ms in each of the main thread, a worker thread and a child. The first argument names
 * the part that takes longer: "thread" and "child" take 400 ms, and "all" doubles each.
 */
#include <pthread.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

static const char *slower = "";

static int milliseconds(const char *part)
{
	if (strcmp(slower, "all") == 0)
		return 200;
	return strcmp(slower, part) == 0 ? 400 : 100;
}

static FRAME void *in_thread(void *unused)
{
	spin(milliseconds("thread"));
	return NULL;
}

static FRAME void in_child(void)
{
	spin(milliseconds("child"));
}

FRAME int main(int argc, char **argv)
{
	slower = argc > 1 ? argv[1] : "";
	if (fork() == 0) {
		in_child();
		return 0;
	}
	wait(NULL);
	pthread_t thread;
	pthread_create(&thread, NULL, in_thread, NULL);
	pthread_join(thread, NULL);
	spin(milliseconds("main"));
	return 0;
}
