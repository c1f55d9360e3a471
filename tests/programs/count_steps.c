/* Does what each line of its input names, and answers with a line. */
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>
#include <valgrind/callgrind.h>

#include "routines.h"

#define ROUNDS 1000000

BURNER(burn_a);
BURNER(burn_b);
BURNER(burn_t);

static void *work_in_thread(void *unused)
{
	burn_t(ROUNDS);
	return unused;
}

int main(void)
{
	puts("ready");
	for (char line[8]; !fflush(stdout) && fgets(line, sizeof(line), stdin); puts("done")) {
		pthread_t thread;
		switch (*line) {
		case 'a':
			burn_a(ROUNDS);
			break;
		case 'b':
			burn_b(ROUNDS);
			break;
		case 't':
			pthread_create(&thread, NULL, work_in_thread, NULL);
			pthread_join(thread, NULL);
			break;
		case 'f':
			if (!fork()) {
				burn_a(ROUNDS);
				_exit(0);
			}
			wait(NULL);
			break;
		case 'm':
			CALLGRIND_DUMP_STATS;
			break;
		case 'z':
			CALLGRIND_ZERO_STATS;
			break;
		}
	}
}
