#include "os/local_socket.h"

#include <errno.h>
#include <glib.h>
#include <string.h>
#include <unistd.h>

struct local_peer local_socket_peer(const char *name)
{
	struct local_peer peer = { .address.sun_family = AF_UNIX,
				   .address_size = sizeof(sa_family_t) };
	if (name)
		peer.address_size += 1 + g_strlcpy(peer.address.sun_path + (*name != '/'), name,
						   sizeof(peer.address.sun_path) - 1);
	return peer;
}

int local_socket_open(const char *name)
{
	struct local_peer own = local_socket_peer(name);
	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd < 0 || (!setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &(int){ 1 }, sizeof(int)) &&
		       !bind(fd, (struct sockaddr *)&own.address, own.address_size)))
		return fd;
	int cause = errno;
	close(fd);
	errno = cause;
	return -1;
}

ssize_t local_socket_receive(int fd, void *message, size_t capacity, struct local_peer *sender)
{
	/* The credentials come first and fill this, so a sender cannot plant descriptors on us. */
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct ucred))];
	struct msghdr header = {
		.msg_name = &sender->address,
		.msg_namelen = sizeof(sender->address),
		.msg_iov = &(struct iovec){ message, capacity },
		.msg_iovlen = 1,
		.msg_control = control,
		.msg_controllen = sizeof(control),
	};
	ssize_t size = recvmsg(fd, &header, 0);
	const struct cmsghdr *part = size >= 0 ? CMSG_FIRSTHDR(&header) : NULL;
	if (!part || part->cmsg_type != SCM_CREDENTIALS)
		return -1;
	memcpy(&sender->credentials, CMSG_DATA(part), sizeof(struct ucred));
	sender->address_size = header.msg_namelen;
	return size;
}

bool local_socket_send(int fd, const struct local_peer *peer, const void *message, size_t size,
		       const int *fds, size_t fd_count)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(LOCAL_SOCKET_MAX_FDS * sizeof(int))] = {
		0
	};
	size_t fds_size = MIN(fd_count, LOCAL_SOCKET_MAX_FDS) * sizeof(int);
	struct msghdr header = {
		.msg_name = (void *)&peer->address,
		.msg_namelen = peer->address_size,
		.msg_iov = &(struct iovec){ (void *)message, size },
		.msg_iovlen = 1,
		.msg_control = control,
		.msg_controllen = fds_size ? CMSG_SPACE(fds_size) : 0,
	};
	struct cmsghdr *part = (struct cmsghdr *)control;
	*part = (struct cmsghdr){ CMSG_LEN(fds_size), SOL_SOCKET, SCM_RIGHTS };
	if (fds_size)
		memcpy(CMSG_DATA(part), fds, fds_size);
	return sendmsg(fd, &header, MSG_NOSIGNAL) >= 0;
}
