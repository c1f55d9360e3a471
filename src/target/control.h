/*
 * The socket through which `tally ctl` talks to a recorder. A request is a verb, a space and its
 * argument; the reply is "ok" or "error", a space and a line for the user. A recorder obeys only
 * its own user and root.
 */
#pragma once

#include <glib.h>

#include "target/local_socket.h"

#define CONTROL_MAX_MESSAGE (64 << 10)

/* Returns the line for the user, or NULL with an error. */
typedef char *control_handler(void *context, const char *verb, const char *argument,
			      GError **error);

/* Returns a descriptor that is readable when there are requests, or -1. */
int control_listen(void);
void control_serve(int fd, control_handler *handle, void *context);

/* Asks the recorder that has this pid, or else the nearest ancestor that is one. */
char *control_ask(pid_t pid, const char *verb, const char *argument, GError **error);
