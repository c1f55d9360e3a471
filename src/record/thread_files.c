#include "record/thread_files.h"

#include <fcntl.h>
#include <glib.h>
#include <linux/futex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MAX_LINE_SIZE 256
/* Files stay open only while the rest of the recorder has this many times as many descriptors. */
#define DESCRIPTOR_RESERVE 3
#define PF_EXITING 0x4
#define LOWEST_ADDRESS 65536
#define FIELDS_FROM_STATE_TO_FLAGS 6

void thread_files_init(struct thread_files *files, uint32_t pid, uint32_t tid)
{
	*files = (struct thread_files){ .pid = pid, .tid = tid, .fds = { -1, -1, -1 } };
}

void thread_files_deinit(struct thread_files *files)
{
	for (size_t i = 0; i < THREAD_FILE_COUNT; i++) {
		if (files->fds[i] >= 0)
			close(files->fds[i]);
	}
}

static bool can_spare(int fd)
{
	struct rlimit limit;
	return !getrlimit(RLIMIT_NOFILE, &limit) &&
	       (rlim_t)fd < limit.rlim_cur / (DESCRIPTOR_RESERVE + 1);
}

static bool read_line(struct thread_files *files, enum thread_file file, char line[MAX_LINE_SIZE])
{
	static const char *const names[THREAD_FILE_COUNT] = { [THREAD_FILE_COUNTS] = "schedstat",
							      [THREAD_FILE_CALL] = "syscall",
							      [THREAD_FILE_STATE] = "stat" };
	int fd = files->fds[file];
	if (fd < 0) {
		snprintf(line, MAX_LINE_SIZE, "/proc/%u/task/%u/%s", files->pid, files->tid,
			 names[file]);
		fd = open(line, O_RDONLY | O_CLOEXEC);
		if (fd < 0)
			return false;
		files->fds[file] = can_spare(fd) ? fd : -1;
	}
	ssize_t size = pread(fd, line, MAX_LINE_SIZE - 1, 0);
	if (files->fds[file] < 0)
		close(fd);
	line[MAX(size, 0)] = '\0';
	return size > 0;
}

struct thread_counts thread_files_read_counts(struct thread_files *files)
{
	struct thread_counts counts = { 0 };
	char line[MAX_LINE_SIZE], *rest = line;
	if (read_line(files, THREAD_FILE_COUNTS, line)) {
		counts.cpu_time = strtoll(rest, &rest, 10);
		counts.delay = strtoll(rest, &rest, 10);
		counts.runs = strtoll(rest, &rest, 10);
	}
	return counts;
}

/*
 * A timed wait that was stopped, as attaching does, goes on under another number. It is one of four
 * calls, and still has the arguments of that.
 */
static long find_restarted_call(const uint64_t *arguments)
{
	if (arguments[0] < LOWEST_ADDRESS)
		return SYS_clock_nanosleep;
	if (!arguments[1] || arguments[1] >= LOWEST_ADDRESS)
		return SYS_nanosleep;
	uint64_t command = arguments[1] & FUTEX_CMD_MASK;
	bool is_futex =
		command != arguments[1] && (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET);
	return is_futex ? SYS_futex : SYS_ppoll;
}

/* The line is "running", or "NUMBER ARGUMENT... SP PC" with no arguments if the number is -1. */
enum call_reading thread_files_read_call(struct thread_files *files, struct blocked_call *call,
					 struct registers *registers)
{
	char line[MAX_LINE_SIZE], *rest = line;
	if (!read_line(files, THREAD_FILE_CALL, line))
		return CALL_IS_UNREADABLE;
	if (g_str_has_prefix(line, "running"))
		return CALL_IS_RUNNING;
	*call = (struct blocked_call){ .number = strtol(rest, &rest, 10) };
	*registers = (struct registers){ 0 };
	for (size_t i = 0; call->number >= 0 && i < G_N_ELEMENTS(call->arguments); i++) {
		call->arguments[i] = strtoull(rest, &rest, 16);
		registers_set(registers, system_call_argument_registers[i], call->arguments[i]);
	}
	if (call->number == SYS_restart_syscall)
		call->number = find_restarted_call(call->arguments);
	registers_set(registers, REGISTER_SP, strtoull(rest, &rest, 16));
	registers_set(registers, REGISTER_PC, strtoull(rest, &rest, 16));
	/* A thread that has ended has none, nor has one that the kernel runs for io_uring. */
	return registers->value[REGISTER_PC] ? CALL_IS_BLOCKED : CALL_IS_UNREADABLE;
}

/* The line is "TID (NAME) STATE NUMBER...", and the name may hold anything. */
char thread_files_read_state(struct thread_files *files)
{
	char line[MAX_LINE_SIZE];
	char *rest = read_line(files, THREAD_FILE_STATE, line) ? strrchr(line, ')') : NULL;
	if (!rest || strlen(rest) < strlen(") R"))
		return '\0';
	char state = rest[2];
	rest += strlen(") R");
	unsigned long flags = 0;
	for (int i = 0; i < FIELDS_FROM_STATE_TO_FLAGS; i++)
		flags = strtoul(rest, &rest, 10);
	return flags & PF_EXITING ? '\0' : state;
}
