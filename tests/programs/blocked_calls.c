/*
 * Has a thread wait in each of the calls that argv names, with timeouts of argv[1] milliseconds.
 * The first is the first thread's. Once its input has ended, each says its result, errno and the
 * milliseconds that it took.
 */
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#define TRANSFER_SIZE (1 << 20)

static int milliseconds;
static char bytes[TRANSFER_SIZE];

static long now(void)
{
	struct timespec time;
	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

static void wait_for_end_of_input(void)
{
	poll(&(struct pollfd){ .fd = STDIN_FILENO }, 1, -1);
}

/* It is a process, so that the one that waits can be the only thread. */
static int start_peer(int reads)
{
	int ends[2];
	socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
	if (fork())
		return ends[0];
	if (!reads && write(ends[1], bytes, 1000) != 1000)
		_exit(1);
	wait_for_end_of_input();
	if (!reads)
		_exit(write(ends[1], bytes + 1000, TRANSFER_SIZE - 1000) < 0);
	static char got[TRANSFER_SIZE];
	if (recv(ends[1], got, sizeof(got), MSG_WAITALL) != sizeof(got) ||
	    memcmp(got, bytes, sizeof(got)))
		dprintf(STDOUT_FILENO, "garbled 0 0 0\n");
	_exit(0);
}

static long wait_on_semaphore(const struct timespec *timeout)
{
	int set = semget(IPC_PRIVATE, 1, 0600);
	long result = semtimedop(set, &(struct sembuf){ .sem_op = -1 }, 1, timeout);
	int cause = errno;
	semctl(set, 0, IPC_RMID);
	errno = cause;
	return result;
}

static long make_call(const char *name)
{
	static char got[TRANSFER_SIZE];
	struct timespec timeout = { milliseconds / 1000, milliseconds % 1000 * 1000000L };
	sigset_t signals;
	sigemptyset(&signals);
	if (!strcmp(name, "epoll_wait"))
		return epoll_wait(epoll_create1(0), &(struct epoll_event){ 0 }, 1, milliseconds);
	if (!strcmp(name, "epoll_pwait"))
		return epoll_pwait(epoll_create1(0), &(struct epoll_event){ 0 }, 1, milliseconds,
				   &signals);
	if (!strcmp(name, "nanosleep"))
		return nanosleep(&timeout, NULL);
	if (!strcmp(name, "poll"))
		return poll(NULL, 0, milliseconds);
	if (!strcmp(name, "ppoll"))
		return ppoll(NULL, 0, &timeout, &signals);
	if (!strcmp(name, "sigtimedwait"))
		return sigtimedwait(&signals, NULL, &timeout);
	if (!strcmp(name, "semtimedop"))
		return wait_on_semaphore(&timeout);
	if (!strcmp(name, "write"))
		return write(start_peer(1), bytes, sizeof(bytes));
	if (!strcmp(name, "recv"))
		return recv(start_peer(0), got, sizeof(got), MSG_WAITALL);
	return read(STDIN_FILENO, got, 1);
}

static void *wait_in(void *name)
{
	long start = now();
	long result = make_call(name);
	int cause = result < 0 ? errno : 0;
	long time = now() - start;
	wait_for_end_of_input();
	dprintf(STDOUT_FILENO, "%s %ld %d %ld\n", (const char *)name, result, cause, time);
	return NULL;
}

int main(int argc, char **argv)
{
	milliseconds = atoi(argv[1]);
	for (size_t i = 0; i < sizeof(bytes); i++)
		bytes[i] = (char)(i % 251);
	pthread_t threads[16];
	for (int i = 3; i < argc; i++)
		pthread_create(&threads[i], NULL, wait_in, argv[i]);
	dprintf(STDOUT_FILENO, "ready\n");
	wait_in(argv[2]);
	for (int i = 3; i < argc; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
