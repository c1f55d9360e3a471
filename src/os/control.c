#include "os/control.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "os/error.h"
#include "os/proc_files.h"

#define SUCCESS "ok "
#define FAILURE "error "
#define MAX_REQUESTS_AT_ONCE 16
#define REPLY_TIMEOUT_SECONDS 60

/* Containers can share the names of sockets and still number their processes apart. */
static char *prefix_for(const char *kind)
{
	g_autofree char *namespace = g_file_read_link("/proc/self/ns/pid", NULL);
	return g_strdup_printf("tally-%s-%s-", kind, namespace ?: "");
}

static char *name_for(const char *kind, pid_t pid)
{
	g_autofree char *prefix = prefix_for(kind);
	return g_strdup_printf("%s%d", prefix, pid);
}

GArray *control_find(const char *kind)
{
	GArray *pids = g_array_new(false, false, sizeof(pid_t));
	g_autofree char *prefix = prefix_for(kind);
	g_autofree char *sockets = proc_files_read(getpid(), "net/unix", NULL);
	for (char *at = sockets; at && (at = strstr(at, prefix));) {
		pid_t pid = (pid_t)strtol(at + strlen(prefix), &at, 10);
		/* Anyone can take a name. */
		if (proc_files_user(pid) == geteuid())
			g_array_append_val(pids, pid);
	}
	return pids;
}

int control_listen(const char *kind)
{
	g_autofree char *name = name_for(kind, getpid());
	return local_socket_open(name);
}

/* A socket's address is too short for many a real path. */
static char *path_in(int folder, const char *name)
{
	return g_strdup_printf("/proc/self/fd/%d/%s", folder, name);
}

int control_listen_in(int folder, const char *name)
{
	g_autofree char *path = path_in(folder, name);
	return local_socket_open(path);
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
		local_socket_send(fd, &sender, reply, strnlen(reply, CONTROL_MAX_MESSAGE), NULL, 0);
	}
}

static bool send_to(int fd, const char *kind, pid_t pid, const char *request)
{
	g_autofree char *name = name_for(kind, pid);
	struct local_peer recorder = local_socket_peer(name);
	return local_socket_send(fd, &recorder, request, strlen(request), NULL, 0);
}

/* Returns the recorder's pid, or 0. */
static pid_t send_to_nearest_recorder(int fd, const char *kind, pid_t pid, const char *request)
{
	while (pid > 0 && !send_to(fd, kind, pid, request))
		pid = proc_files_parent(pid);
	return pid;
}

static char *receive_reply(int fd, pid_t recorder, GError **error)
{
	char reply[CONTROL_MAX_MESSAGE + 1] = "";
	struct local_peer sender = { .credentials.pid = -1 };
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

/* Returns a socket to send it through, or -1. */
static int prepare_request(const char *request, GError **error)
{
	if (strlen(request) > CONTROL_MAX_MESSAGE) {
		error_set(error, 0, "cannot send a request of more than %d bytes",
			  CONTROL_MAX_MESSAGE);
		return -1;
	}
	int fd = local_socket_open(NULL);
	if (fd < 0)
		error_set(error, errno, "cannot open a socket: %s", g_strerror(errno));
	return fd;
}

/* A recorder that has attached is no ancestor. Returns its pid, or 0. */
static pid_t send_to_attached_recorder(int fd, const char *kind, pid_t pid, const char *request)
{
	g_autoptr(GArray) recorders = control_find(kind);
	g_autofree char *question = g_strdup_printf(CONTROL_HAS_PROCESS " %d", pid);
	for (size_t i = 0; i < recorders->len; i++) {
		pid_t recorder = g_array_index(recorders, pid_t, i);
		g_autofree char *consent =
			proc_files_state(recorder) != 'T' && send_to(fd, kind, recorder, question)
				? receive_reply(fd, recorder, NULL)
				: NULL;
		if (consent && send_to(fd, kind, recorder, request))
			return recorder;
	}
	return 0;
}

char *control_ask(const char *kind, pid_t pid, const char *verb, const char *argument,
		  GError **error)
{
	g_autofree char *request = g_strconcat(verb, " ", argument, NULL);
	int fd = prepare_request(request, error);
	if (fd < 0)
		return NULL;
	pid_t recorder = send_to_nearest_recorder(fd, kind, pid, request)
				 ?: send_to_attached_recorder(fd, kind, pid, request);
	char *line = recorder ? receive_reply(fd, recorder, error) : NULL;
	if (!recorder)
		error_set(
			error, ESRCH,
			"process %d is not being recorded; give the pid of tally, or of a program that it records",
			pid);
	close(fd);
	return line;
}

char *control_ask_in(int folder, const char *name, pid_t pid, const char *verb,
		     const char *argument, GError **error)
{
	g_autofree char *request = g_strconcat(verb, " ", argument, NULL);
	int fd = prepare_request(request, error);
	if (fd < 0)
		return NULL;
	g_autofree char *path = path_in(folder, name);
	struct local_peer recorder = local_socket_peer(path);
	bool is_sent =
		local_socket_send(fd, &recorder, request, strlen(request), NULL, 0) ||
		error_set(error, errno, "cannot reach process %d: %s", pid, g_strerror(errno));
	char *line = is_sent ? receive_reply(fd, pid, error) : NULL;
	close(fd);
	return line;
}
