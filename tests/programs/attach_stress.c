/*
 * Allocates in threads, forks, runs programs, loads the library argv[1], takes signals and waits,
 * and checks every result, until its input ends. Then it says "fine".
 */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CHECK(condition)                                                                \
	do {                                                                            \
		if (!(condition)) {                                                     \
			printf("line %d: %s, errno %d\n", __LINE__, #condition, errno); \
			fflush(stdout);                                                 \
			_exit(1);                                                       \
		}                                                                       \
	} while (0)

static volatile int is_over;
static const char *library_path;

static void churn(unsigned *seed, int rounds)
{
	unsigned char *blocks[64] = { 0 };
	size_t sizes[64] = { 0 };
	double sum = 0;
	for (int i = 0; i < rounds; i++) {
		int slot = rand_r(seed) % 64;
		size_t size = 1 + rand_r(seed) % (i % 97 ? 300 : 400000);
		CHECK(!blocks[slot] ||
		      (blocks[slot][0] == slot && blocks[slot][sizes[slot] - 1] == slot));
		errno = EDOM;
		if (i % 3) {
			free(blocks[slot]);
			blocks[slot] = i % 2 ? malloc(size) : calloc(size, 1);
		} else {
			blocks[slot] = realloc(blocks[slot], size);
		}
		CHECK(blocks[slot] && errno == EDOM);
		blocks[slot][0] = blocks[slot][size - 1] = slot;
		sizes[slot] = size;
		sum += i;
	}
	CHECK(sum == (double)rounds * (rounds - 1) / 2);
	for (int slot = 0; slot < 64; slot++)
		free(blocks[slot]);
}

static void set_alarms(int how)
{
	sigset_t alarms;
	sigemptyset(&alarms);
	sigaddset(&alarms, SIGALRM);
	pthread_sigmask(how, &alarms, NULL);
}

static void *allocate_briefly(void *seed)
{
	churn(seed, 200);
	return NULL;
}

static void *allocate(void *number)
{
	set_alarms(SIG_UNBLOCK);
	for (unsigned seed = (size_t)number; !is_over; usleep(200))
		churn(&seed, 3000);
	return NULL;
}

static void *start_threads(void *unused)
{
	for (unsigned seed = 7; !is_over; usleep(1000)) {
		pthread_t thread;
		CHECK(!pthread_create(&thread, NULL, allocate_briefly, &seed));
		CHECK(!pthread_join(thread, NULL));
	}
	return NULL;
}

static void *start_processes(void *unused)
{
	for (unsigned round = 0; !is_over; round++, usleep(5000)) {
		pid_t child = -1;
		if (round % 4) {
			if (!(child = fork())) {
				churn(&round, 300);
				_exit(3);
			}
		} else {
			CHECK(!posix_spawn(&child, "/bin/sh", NULL, NULL,
					   (char *[]){ "sh", "-c", "exit 3", NULL }, environ));
		}
		int status = 0;
		CHECK(waitpid(child, &status, 0) == child);
		errno = status;
		CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 3);
	}
	return NULL;
}

static void *load_libraries(void *unused)
{
	for (; !is_over; usleep(2000)) {
		void *library = dlopen(library_path, RTLD_NOW);
		CHECK(library);
		char *(*copy)(const char *) = dlsym(library, "copy_text");
		char *text = copy("loaded");
		CHECK(!strcmp(text, "loaded"));
		free(text);
		CHECK(!dlclose(library));
	}
	return NULL;
}

/*
 * posix_spawn() blocks signals, so the kernel keeps a SIGCHLD that it would have dropped, and ends
 * the wait of any thread that takes it. Which thread that is depends on the others' luck.
 */
static void *wait_in_calls(void *unused)
{
	sigset_t child;
	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	pthread_sigmask(SIG_BLOCK, &child, NULL);
	int events = epoll_create1(EPOLL_CLOEXEC);
	while (!is_over) {
		CHECK(!epoll_wait(events, &(struct epoll_event){ 0 }, 1, 20));
		CHECK(!nanosleep(&(struct timespec){ .tv_nsec = 5000000 }, NULL));
	}
	return NULL;
}

static void take_alarm(int number)
{
	for (volatile int i = 0; i < 2000; i++)
		continue;
}

char *copy_text(const char *text)
{
	return strcpy(malloc(strlen(text) + 1), text);
}

int main(int argc, char **argv)
{
	library_path = argv[1];
	set_alarms(SIG_BLOCK);
	signal(SIGALRM, take_alarm);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 1000 }, { 0, 1000 } }, NULL);
	void *(*const jobs[])(void *) = { allocate,	   allocate,	   start_threads,
					  start_processes, load_libraries, wait_in_calls };
	pthread_t threads[6];
	for (size_t i = 0; i < 6; i++)
		pthread_create(&threads[i], NULL, jobs[i], (void *)i);
	puts("ready");
	fflush(stdout);
	char byte;
	CHECK(read(STDIN_FILENO, &byte, 1) == 0);
	is_over = 1;
	for (size_t i = 0; i < 6; i++)
		pthread_join(threads[i], NULL);
	puts("fine");
	return 0;
}
