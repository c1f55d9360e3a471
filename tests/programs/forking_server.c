/*
 * A server whose first process only waits. Each mode prints a line once it is ready, begins at the
 * first line of its input, and ends when the input does.
 */
#include <poll.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "modes.h"

#define MAX_WORKERS 1000
#define PAGE 4096

static int gate[2];

static void wait_at_gate(void)
{
	char byte;
	close(gate[1]);
	read(gate[0], &byte, 1);
}

static void say(const char *line)
{
	dprintf(STDOUT_FILENO, "%s\n", line);
}

static void open_gate_and_finish(void)
{
	close(gate[1]);
	while (wait(NULL) > 0)
		continue;
	say("done");
	while (getchar() != EOF)
		continue;
}

static FRAME void child(void)
{
	spin(WORK_MS);
}

static FRAME void grandchild(void)
{
	spin(2 * WORK_MS);
}

static FRAME void late_child(void)
{
	spin(WORK_MS);
}

static void tree(void)
{
	pipe(gate);
	if (!fork()) {
		pid_t inner = fork();
		if (!inner)
			say("ready");
		wait_at_gate();
		if (inner)
			child();
		else
			grandchild();
		wait(NULL);
		_exit(0);
	}
	getchar();
	if (!fork()) {
		late_child();
		_exit(0);
	}
	open_gate_and_finish();
}

/* As after running a set-id program, its user may not look into the child. */
static void guarded(void)
{
	pipe(gate);
	if (!fork()) {
		prctl(PR_SET_NAME, "guarded");
		prctl(PR_SET_DUMPABLE, 0);
		dprintf(STDOUT_FILENO, "%d\n", getpid());
		wait_at_gate();
		_exit(0);
	}
	getchar();
	child();
	open_gate_and_finish();
}

static char *touch(size_t size)
{
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	madvise(memory, size, MADV_NOHUGEPAGE);
	for (size_t at = 0; at < size; at += PAGE)
		memory[at] = 1;
	return memory;
}

/* Spends half of its time inside fork() until it has input. Then each child has 500 page faults. */
static void busy(void)
{
	pipe(gate);
	touch(128 << 20);
	say("ready");
	int count = 0;
	for (; count < MAX_WORKERS && !poll(&(struct pollfd){ .events = POLLIN }, 1, 2); count++) {
		if (fork())
			continue;
		wait_at_gate();
		touch(500 * PAGE);
		_exit(0);
	}
	dprintf(STDOUT_FILENO, "%d\n", count);
	open_gate_and_finish();
}

static void worker(const char *name, size_t kept_mib, size_t passing_mib)
{
	if (fork())
		return;
	spin(20); /* On a whole machine, and for the timer capture, it exists only once it has run.
		   */
	dprintf(STDOUT_FILENO, "%s %d\n", name, getpid());
	wait_at_gate();
	if (passing_mib)
		munmap(touch(passing_mib << 20), passing_mib << 20);
	for (size_t i = 0; i < kept_mib; i++)
		touch(1 << 20);
	spin(WORK_MS);
	say("worked");
	while (getchar() != EOF)
		continue;
	_exit(0);
}

/* All begin with 16 MiB. The workers print their names and pids in the place of the usual line. */
static void memory(void)
{
	pipe(gate);
	touch(16 << 20);
	worker("steady", 0, 0);
	worker("growing", 64, 0);
	worker("spiking", 0, 96);
	getchar();
	open_gate_and_finish();
}

MODES(MODE(tree), MODE(guarded), MODE(busy), MODE(memory))
