/*
 * Datagram sockets with abstract names: they leave no file behind and need no connections. Anyone
 * can send to one, so each message comes with what the kernel says of its sender.
 */
#pragma once

#include <stdbool.h>
#include <sys/socket.h>
#include <sys/un.h>

struct local_peer {
	struct sockaddr_un address;
	socklen_t address_size;
	struct ucred credentials; /* only of a sender */
};

/* A name that starts with / is a path instead. */
struct local_peer local_socket_peer(const char *name);

/* With a NULL name the kernel picks one. Returns -1 and sets errno on failure. */
int local_socket_open(const char *name);

/* Never waits. Returns the size, or -1 if nothing has come. */
ssize_t local_socket_receive(int fd, void *message, size_t capacity, struct local_peer *sender);

#define LOCAL_SOCKET_MAX_FDS 4

/* Never waits. */
bool local_socket_send(int fd, const struct local_peer *peer, const void *message, size_t size,
		       const int *fds, size_t fd_count);
