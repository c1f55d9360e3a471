#include "daemon/socket.h"

#include <errno.h>
#include <unistd.h>

#include "os/control.h"
#include "os/local_socket.h"

static bool is_stale_socket(const struct store *store)
{
	struct stat status;
	if (fstatat(store->fd, STORE_SOCKET, &status, AT_SYMLINK_NOFOLLOW) ||
	    !S_ISSOCK(status.st_mode))
		return false;
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d/" STORE_SOCKET, store->fd);
	struct local_peer peer = local_socket_peer(path);
	/* This sends nothing. A live socket of another type gives another error. */
	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	bool is_stale = connect(fd, (struct sockaddr *)&peer.address, peer.address_size) &&
			errno == ECONNREFUSED;
	if (fd >= 0)
		close(fd);
	return is_stale;
}

bool daemon_socket_init(struct daemon_socket *own, const struct store *store, GError **error)
{
	own->was_stale = is_stale_socket(store) && !unlinkat(store->fd, STORE_SOCKET, 0);
	own->fd = control_listen_in(store->fd, STORE_SOCKET);
	if (own->fd < 0)
		return error_set(
			error, errno, "cannot make the socket %s/" STORE_SOCKET ": %s", store->path,
			errno == EADDRINUSE
				? "something else has that name; move it, or choose another folder"
				: g_strerror(errno));
	fstatat(store->fd, STORE_SOCKET, &own->file, AT_SYMLINK_NOFOLLOW);
	return true;
}

void daemon_socket_deinit(struct daemon_socket *own, const struct store *store)
{
	struct stat status;
	if (!fstatat(store->fd, STORE_SOCKET, &status, AT_SYMLINK_NOFOLLOW) &&
	    status.st_ino == own->file.st_ino)
		unlinkat(store->fd, STORE_SOCKET, 0);
	close(own->fd);
	own->fd = -1;
}
