#include "target/control.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "profile/error.h"
#include "target/proc_files.h"

#define SUCCESS "ok "
#define FAILURE "error "
#define MAX_REQUESTS_AT_ONCE 16
#define REPLY_TIMEOUT_SECONDS 60

/* Containers can share the names of sockets and still number their processes apart. */
static char *name_for(pid_t pid)
{
	g_autofree char *namespace = g_file_read_link("/proc/self/ns/pid", NULL);
	return g_strdup_printf("tally-control-%s-%d", namespace ?: "", pid);
}

int control_listen(void)
{
	g_autofree char *name = name_for(getpid());
	return local_socket_open(name);
}

static char *answer(char *request, uid_t user, control_handler *handle, void *context)
{
	if (user != geteuid() && user != 0)
		return g_strdup(
			FAILURE
			"permission denied: only the user who runs a recorder can control it");
	char *argument = request;
	const char *verb = strsep(&argument, " ");
	g_autoptr(GError) error = NULL;
	g_autofree char *line = handle(context, verb, argument ?: "", &error);
	return line ? g_strconcat(SUCCESS, line, NULL) : g_strconcat(FAILURE, error->message, NULL);
}

void control_serve(int fd, control_handler *handle, void *context)
{
	for (int i = 0; i < MAX_REQUESTS_AT_ONCE; i++) {
		char request[CONTROL_MAX_MESSAGE + 1] = "";
		struct local_peer sender;
		if (local_socket_receive(fd, request, CONTROL_MAX_MESSAGE, &sender) < 0)
			return;
		g_autofree char *reply = answer(request, sender.credentials.uid, handle, context);
		local_socket_send(fd, &sender, reply, strnlen(reply, CONTROL_MAX_MESSAGE), -1);
	}
}

/* Returns the recorder's pid, or 0. */
static pid_t send_to_nearest_recorder(int fd, pid_t pid, const char *request)
{
	for (; pid > 0; pid = proc_files_parent(pid)) {
		g_autofree char *name = name_for(pid);
		struct local_peer recorder = local_socket_peer(name);
		if (local_socket_send(fd, &recorder, request, strlen(request), -1))
			return pid;
	}
	return 0;
}

static char *receive_reply(int fd, pid_t recorder, GError **error)
{
	char reply[CONTROL_MAX_MESSAGE + 1] = "";
	struct local_peer sender = { 0 };
	for (int waited = 0; sender.credentials.pid != recorder; waited++) {
		bool has_ended = kill(recorder, 0) && errno == ESRCH;
		if (poll(&(struct pollfd){ fd, .events = POLLIN }, 1, has_ended ? 0 : 1000) > 0) {
			memset(reply, 0, sizeof(reply));
			local_socket_receive(fd, reply, CONTROL_MAX_MESSAGE, &sender);
		} else if (has_ended || waited >= REPLY_TIMEOUT_SECONDS) {
			error_set(error, 0, "the recorder, process %d, %s", recorder,
				  has_ended ? "has ended" : "does not answer");
			return NULL;
		}
	}
	if (g_str_has_prefix(reply, SUCCESS))
		return g_strdup(reply + strlen(SUCCESS));
	error_set(error, 0, "%s", reply + (g_str_has_prefix(reply, FAILURE) ? strlen(FAILURE) : 0));
	return NULL;
}

char *control_ask(pid_t pid, const char *verb, const char *argument, GError **error)
{
	g_autofree char *request = g_strconcat(verb, " ", argument, NULL);
	if (strlen(request) > CONTROL_MAX_MESSAGE) {
		error_set(error, 0, "cannot send a request of more than %d bytes",
			  CONTROL_MAX_MESSAGE);
		return NULL;
	}
	int fd = local_socket_open(NULL);
	if (fd < 0) {
		error_set(error, errno, "cannot open a socket: %s", g_strerror(errno));
		return NULL;
	}
	pid_t recorder = send_to_nearest_recorder(fd, pid, request);
	char *line = recorder ? receive_reply(fd, recorder, error) : NULL;
	if (!recorder)
		error_set(
			error, ESRCH,
			"process %d is not being recorded; give the pid of tally, or of a program that it started",
			pid);
	close(fd);
	return line;
}
