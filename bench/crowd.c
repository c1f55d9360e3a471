/*
 * Many threads or processes that each do the same work: crowd threads|processes COUNT
 *
 * A thousand are alive at once, and every tenth process runs the program anew. The output is the
 * CPU time of all calls of work(), in nanoseconds.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define AT_ONCE 1000
#define EXEC_EVERY 10
#define BLOCKS 10
#define SPINS 1000000
#define STACK_SIZE (128 << 10)
#define TOTAL_FD 100

static atomic_long *total_ns;
static pthread_barrier_t all_have_worked;

static long cpu_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

static __attribute__((noinline)) void work(void)
{
	long start = cpu_ns();
	for (int i = 0; i < BLOCKS; i++) {
		void *volatile block = malloc(100);
		free(block);
	}
	for (int i = 0; i < SPINS; i++)
		__asm__ volatile("");
	*total_ns += cpu_ns() - start;
}

static void require(int holds, const char *what)
{
	if (holds)
		return;
	perror(what);
	exit(EXIT_FAILURE);
}

static void *run_thread(void *unused)
{
	work();
	pthread_barrier_wait(&all_have_worked);
	return NULL;
}

static void run_threads(int count)
{
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	pthread_barrier_init(&all_have_worked, NULL, count);
	pthread_t threads[AT_ONCE];
	for (int i = 0; i < count; i++)
		require(!pthread_create(&threads[i], &attributes, run_thread, NULL), "thread");
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
}

/* Each child stays until its standard input, a pipe, is closed. */
static void run_child(void)
{
	work();
	exit((int)read(STDIN_FILENO, &(char){ 0 }, 1));
}

static void run_processes(int count, char *program)
{
	int gate[2];
	require(!pipe(gate), "pipe");
	for (int i = 0; i < count; i++) {
		pid_t pid = fork();
		require(pid >= 0, "fork");
		if (pid)
			continue;
		dup2(gate[0], STDIN_FILENO);
		close(gate[1]);
		if (i % EXEC_EVERY == 0)
			require(!execl(program, program, "child", "1", NULL), "exec");
		run_child();
	}
	close(gate[0]);
	close(gate[1]);
	for (int status; wait(&status) > 0;)
		require(!status, "child");
}

int main(int argc, char **argv)
{
	require(argc == 3, "Usage: crowd threads|processes COUNT");
	int is_child = !strcmp(argv[1], "child");
	if (!is_child)
		require(!ftruncate(dup2(memfd_create("total", 0), TOTAL_FD), sizeof(*total_ns)),
			"shared memory");
	total_ns = mmap(NULL, sizeof(*total_ns), PROT_READ | PROT_WRITE, MAP_SHARED, TOTAL_FD, 0);
	if (is_child)
		run_child();
	for (int left = atoi(argv[2]); left > 0; left -= AT_ONCE) {
		int count = left < AT_ONCE ? left : AT_ONCE;
		if (!strcmp(argv[1], "threads"))
			run_threads(count);
		else
			run_processes(count, argv[0]);
	}
	printf("%ld\n", *total_ns);
	return EXIT_SUCCESS;
}
