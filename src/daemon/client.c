#include "daemon/client.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "daemon/store.h"
#include "formats/folder.h"
#include "os/control.h"
#include "text/terminal.h"

#define POLL_INTERVAL (10 * G_TIME_SPAN_MILLISECOND)
#define MAX_POLLS 500

static char *advise_start(const char *folder)
{
	g_autofree char *word = terminal_quote(folder);
	return g_strdup_printf("; tally daemon -o %s starts one", word);
}

static char *clear_without_daemon(const char *folder, const char *target, GError **error)
{
	SCOPED(store) store;
	return store_init(&store, folder, error) ? store_clear(&store, NULL, target, error) : NULL;
}

static char *ask_in(int fd, const char *folder, const char *verb, const char *argument,
		    GError **error)
{
	/* A daemon that is starting has its lock a moment before its socket. */
	for (int i = 0;
	     i < MAX_POLLS && store_find_owner(fd) >= 0 && faccessat(fd, STORE_SOCKET, F_OK, 0);
	     i++)
		g_usleep(POLL_INTERVAL);
	bool has_socket = fd >= 0 && !faccessat(fd, STORE_SOCKET, W_OK, 0);
	if ((!has_socket && errno == EACCES) ||
	    (faccessat(fd, FOLDER_LOCK, R_OK, 0) && errno == EACCES)) {
		error_set(
			error, EACCES,
			"permission denied: only root and the user who runs it can control the daemon of %s",
			folder);
		return NULL;
	}
	pid_t owner = store_find_owner(fd);
	if (owner >= 0) {
		char *reply = control_ask_in(fd, STORE_SOCKET, owner, verb, argument, error);
		for (int i = 0; g_str_equal(verb, "shutdown") && i < MAX_POLLS &&
				store_find_owner(fd) == owner;
		     i++)
			g_usleep(POLL_INTERVAL);
		return reply;
	}
	if (fd >= 0 && (g_str_equal(verb, "reset") || g_str_equal(verb, "save")))
		return clear_without_daemon(folder, g_str_equal(verb, "save") ? argument : NULL,
					    error);
	g_autofree char *advice = advise_start(folder);
	error_set(error, ESRCH, "no daemon is running on %s%s%s", folder,
		  has_socket ? ": one was killed and left a stale socket, and its files are kept"
			     : "",
		  advice);
	return NULL;
}

char *client_ask(const char *folder, const char *verb, const char *argument, GError **error)
{
	int fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0) {
		int cause = errno;
		g_autofree char *advice = advise_start(folder);
		error_set(error, cause == ENOENT ? ESRCH : cause,
			  "cannot reach a daemon on %s: %s%s", folder, g_strerror(cause),
			  cause == ENOENT ? advice : "");
		return NULL;
	}
	char *reply = ask_in(fd, folder, verb, argument, error);
	close(fd);
	return reply;
}

json_t *client_ask_status(const char *folder, GError **error)
{
	g_autofree char *reply = client_ask(folder, "status", "", error);
	json_t *status = reply ? json_loads(reply, 0, NULL) : NULL;
	if (reply && !status)
		error_set(error, 0, "cannot understand the daemon of %s", folder);
	return status;
}

bool client_check_name(const char *name, GError **error)
{
	return (*name && *name != '.' && !strchr(name, '/')) ||
	       error_set(error, 0, "cannot save as '%s': a name has no / and starts with no dot",
			 name);
}
