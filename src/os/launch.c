#include "os/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/error.h"

/* The kernel's limit for one variable. */
#define MAX_MESSAGE_SIZE (128 << 10)

/* The first byte of a message to the child. */
enum message_type {
	SET_LAUNCHER = 'L',
	ADD_VARIABLE = 'V',
	START = 'S',
	DISMISS = 'D',
};

static void tell_child(const struct launch *launch, enum message_type type, const char *text)
{
	g_autofree char *message = g_strdup_printf("%c%s", type, text);
	send(launch->channel, message, strlen(message), MSG_NOSIGNAL);
}

G_GNUC_NORETURN static void run_child(int channel, char **command)
{
	const char *program = command[0];
	char *message = g_malloc0(MAX_MESSAGE_SIZE + 1);
	for (;;) {
		ssize_t size = TEMP_FAILURE_RETRY(recv(channel, message, MAX_MESSAGE_SIZE, 0));
		if (size <= 0)
			_exit(EXIT_FAILURE);
		message[size] = '\0';
		if (*message == SET_LAUNCHER) {
			program = g_strdup(message + 1);
			clearenv();
		} else if (*message == ADD_VARIABLE) {
			putenv(g_strdup(message + 1));
		} else if (*message == DISMISS) {
			_exit((unsigned char)message[1]);
		} else {
			execvp(program, command);
			int cause = errno;
			send(channel, &cause, sizeof(cause), MSG_NOSIGNAL);
		}
	}
}

bool launch_prepare(struct launch *launch, char **command, GError **error)
{
	*launch = (struct launch){ .channel = -1, .command = command };
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return error_set(error, errno, "cannot start %s: %s", command[0],
				 g_strerror(errno));
	pid_t pid = fork();
	if (pid == 0) {
		close(ends[0]);
		run_child(ends[1], command);
	}
	int cause = errno;
	close(ends[1]);
	launch->channel = ends[0];
	if (pid < 0)
		return error_set(error, cause, "cannot start %s: %s", command[0],
				 g_strerror(cause));
	launch->pid = pid;
	/* If our own parent left this ignored, the kernel would discard the command's status. */
	signal(SIGCHLD, SIG_DFL);
	return true;
}

/* Whoever reads the command's output waits for every process that holds it open. */
static void stand_aside(struct launch *launch, int kept_fd)
{
	int kept = fcntl(kept_fd, F_DUPFD, LAUNCH_KEPT_FD + 2);
	int channel = fcntl(launch->channel, F_DUPFD, LAUNCH_KEPT_FD + 2);
	int nothing = open("/dev/null", O_RDWR);
	dup2(nothing, STDIN_FILENO);
	dup2(nothing, STDOUT_FILENO);
	dup2(kept >= 0 ? kept : nothing, LAUNCH_KEPT_FD);
	launch->channel = dup2(channel, LAUNCH_KEPT_FD + 1);
	closefrom(LAUNCH_KEPT_FD + 2);

	for (int number = 1; number < NSIG; number++) {
		if (number != SIGCHLD)
			signal(number, SIG_IGN);
	}
	struct rlimit limit;
	getrlimit(RLIMIT_NOFILE, &limit);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}

bool launch_prepare_in_place(struct launch *launch, char **command, int kept_fd, GError **error)
{
	*launch = (struct launch){ getpid(), -1, .command = command };
	int ends[2];
	pid_t middle = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) ? -1 : fork();
	if (middle > 0) {
		close(ends[0]);
		waitpid(middle, NULL, 0);
		run_child(ends[1], command);
	}
	pid_t recorder = middle ?: fork();
	if (recorder < 0)
		return error_set(error, errno, "cannot start %s: %s", command[0],
				 g_strerror(errno));
	if (recorder)
		_exit(EXIT_SUCCESS);
	close(ends[1]);
	launch->channel = ends[0];
	stand_aside(launch, kept_fd);
	return true;
}

void launch_dismiss(struct launch *launch, int status)
{
	tell_child(launch, DISMISS, (const char[]){ (char)status, '\0' });
}

static const char *explain_failure(const char *program, int cause)
{
	if (cause != ENOENT)
		return g_strerror(cause);
	g_autofree char *path = g_find_program_in_path(program);
	if (path)
		return "its interpreter or loader was not found";
	if (!strchr(program, '/') && g_file_test(program, G_FILE_TEST_IS_EXECUTABLE))
		return "command not found; put ./ before a program in this folder";
	return "command not found; check its name and PATH";
}

void launch_add_variable(struct launch *launch, const char *variable)
{
	tell_child(launch, ADD_VARIABLE, variable);
}

bool launch_start(struct launch *launch, const char *launcher, char **variables, GError **error)
{
	if (launcher)
		tell_child(launch, SET_LAUNCHER, launcher);
	for (char **variable = variables; variable && *variable; variable++)
		launch_add_variable(launch, *variable);
	tell_child(launch, START, "");

	/* A successful exec closes the channel. */
	int cause;
	if (TEMP_FAILURE_RETRY(recv(launch->channel, &cause, sizeof(cause), 0)) == sizeof(cause))
		return error_set(error, cause, "cannot run %s: %s", launch->command[0],
				 explain_failure(launch->command[0], cause));
	close(launch->channel);
	launch->channel = -1;
	return true;
}

void launch_adopt_orphans(void)
{
	prctl(PR_SET_CHILD_SUBREAPER, 1);
}

bool launch_has_orphans(void)
{
	siginfo_t child;
	return !waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT | __WNOTHREAD);
}

bool launch_child_has_ended(pid_t child)
{
	siginfo_t info = { 0 };
	return waitid(P_PID, child, &info, WEXITED | WNOHANG | WNOWAIT) || info.si_pid;
}

bool launch_reap(struct launch *launch, int *status)
{
	bool has_ended = false;
	int result;
	for (pid_t pid; (pid = waitpid(-1, &result, WNOHANG | __WNOTHREAD)) > 0;) {
		if (pid != launch->pid || WIFSTOPPED(result))
			continue;
		has_ended = true;
		launch->pid = 0;
		launch->fatal_signal = WIFSIGNALED(result) ? WTERMSIG(result) : 0;
		*status = WIFSIGNALED(result) ? 128 + WTERMSIG(result) : WEXITSTATUS(result);
	}
	return has_ended;
}

void launch_deinit(struct launch *launch)
{
	if (!launch->command || launch->channel < 0)
		return;
	close(launch->channel);
	if (launch->pid)
		waitpid(launch->pid, NULL, 0);
}
