/*
 * The guest's first process. It starts the commands that the host sends over a serial port, and
 * passes on their input, output and status. process.py is the other end.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_PROCESSES 256
#define MAX_TEXT (1 << 20)

enum kind {
	/* From the host. */
	START, /* text: the directory, `value` arguments and the environment, each with its NUL */
	INPUT, /* no text closes it */
	SIGNAL,
	SIGNAL_GROUP,
	/* To the host. */
	READY,
	STARTED,
	OUTPUT, /* value: 1 or 2; no text ends it */
	EXITED,
};

struct message {
	uint32_t kind;
	uint32_t slot; /* The host picks one that is free. */
	uint32_t user;
	int32_t value;
	uint32_t length; /* of the text that follows */
};

static int port;
static char text[MAX_TEXT];
static pid_t pids[MAX_PROCESSES];
static int inputs[MAX_PROCESSES];
/* The port, the children's signals, and then each process's two outputs. */
static struct pollfd watched[2 + 2 * MAX_PROCESSES];
static struct pollfd *const outputs = watched + 2;

static void read_port(void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t count = read(port, (char *)data + done, size - done);
		if (count < 0)
			err(1, "cannot read from the host");
		done += count;
	}
}

static void write_all(int fd, const void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t count = write(fd, (const char *)data + done, size - done);
		if (count < 0)
			return;
		done += count;
	}
}

static void tell_host(enum kind kind, uint32_t slot, int value, uint32_t length)
{
	struct message message = { .kind = kind, .slot = slot, .value = value, .length = length };
	write_all(port, &message, sizeof(message));
	write_all(port, text, length);
}

static _Noreturn void execute(const struct message *request)
{
	char **words = calloc(request->length + 2, sizeof(*words));
	int count = 0;
	for (char *word = text; word < text + request->length; word += strlen(word) + 1) {
		words[count++] = word;
		if (count == 1 + request->value)
			count++;
	}
	sigset_t none;
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	if (setgroups(0, NULL) || setgid(request->user) || setuid(request->user))
		err(126, "cannot become user %u", request->user);
	if (chdir(words[0]))
		err(126, "cannot enter %s", words[0]);
	environ = words + 2 + request->value;
	execvp(words[1], words + 1);
	err(127, "cannot run %s", words[1]);
}

static void start(const struct message *request)
{
	int input[2], output[2], errors[2];
	if (pipe2(input, O_CLOEXEC) || pipe2(output, O_CLOEXEC) || pipe2(errors, O_CLOEXEC))
		err(1, "cannot make a pipe");
	/* This much input never makes us wait for a process that waits for us. */
	fcntl(input[1], F_SETPIPE_SZ, MAX_TEXT);
	pid_t pid = fork();
	if (pid < 0)
		err(1, "cannot fork");
	if (!pid) {
		setsid();
		dup2(input[0], STDIN_FILENO);
		dup2(output[1], STDOUT_FILENO);
		dup2(errors[1], STDERR_FILENO);
		execute(request);
	}
	close(input[0]);
	close(output[1]);
	close(errors[1]);
	size_t slot = request->slot;
	pids[slot] = pid;
	inputs[slot] = input[1];
	outputs[2 * slot].fd = output[0];
	outputs[2 * slot + 1].fd = errors[0];
	tell_host(STARTED, slot, pid, 0);
}

static void close_input(uint32_t slot)
{
	close(inputs[slot]);
	inputs[slot] = -1;
}

static void obey_host(void)
{
	struct message request;
	read_port(&request, sizeof(request));
	if (request.slot >= MAX_PROCESSES || request.length > MAX_TEXT)
		errx(1, "too many processes, or too long a message");
	read_port(text, request.length);
	pid_t pid = pids[request.slot];
	if (request.kind == START)
		start(&request);
	else if (!pid)
		return;
	else if (request.kind == INPUT && request.length)
		write_all(inputs[request.slot], text, request.length);
	else if (request.kind == INPUT)
		close_input(request.slot);
	else if (request.kind == SIGNAL || kill(-pid, request.value)) /* It has no group yet. */
		kill(pid, request.value);
}

static void reap(int signals)
{
	struct signalfd_siginfo info;
	if (read(signals, &info, sizeof(info)) < 0)
		err(1, "cannot read a signal");
	int status;
	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
		for (uint32_t slot = 0; slot < MAX_PROCESSES; slot++) {
			if (pids[slot] != pid)
				continue;
			pids[slot] = 0;
			close_input(slot);
			tell_host(EXITED, slot, status, 0);
		}
	}
}

static void pass_output(int index)
{
	ssize_t count = read(outputs[index].fd, text, sizeof(text));
	if (count <= 0) {
		count = 0;
		close(outputs[index].fd);
		outputs[index].fd = -1;
	}
	tell_host(OUTPUT, index / 2, 1 + index % 2, count);
}

int main(int argc, char **argv)
{
	port = open(argv[1], O_RDWR | O_CLOEXEC);
	if (port < 0)
		err(1, "cannot open %s", argv[1]);
	sigset_t signals;
	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	sigaddset(&signals, SIGPIPE);
	sigprocmask(SIG_BLOCK, &signals, NULL);

	const int count = sizeof(watched) / sizeof(*watched);
	for (int i = 0; i < count; i++)
		watched[i] = (struct pollfd){ .fd = -1, .events = POLLIN };
	watched[0].fd = port;
	watched[1].fd = signalfd(-1, &signals, SFD_CLOEXEC);
	tell_host(READY, 0, 0, 0);
	while (poll(watched, count, -1) >= 0 || errno == EINTR) {
		for (int i = 0; i < 2 * MAX_PROCESSES; i++)
			if (outputs[i].revents)
				pass_output(i);
		if (watched[1].revents)
			reap(watched[1].fd);
		if (watched[0].revents & POLLIN)
			obey_host();
	}
	err(1, "cannot poll");
}
