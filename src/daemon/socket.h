/* The socket in a daemon's folder. Whatever else has its name is left alone. */
#pragma once

#include "daemon/store.h"

struct daemon_socket {
	int fd;		  /* or -1 */
	struct stat file; /* what it made */
	bool was_stale;	  /* it took the place of a killed daemon's */
};

bool daemon_socket_init(struct daemon_socket *own, const struct store *store, GError **error);
void daemon_socket_deinit(struct daemon_socket *own, const struct store *store);
