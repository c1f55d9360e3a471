/*
 * The socket through which `tally ctl` talks to a recorder. A request is a verb, a space and its
 * argument; the reply is "ok" or "error", a space and a line for the user. A recorder obeys only
 * its own user and root.
 */
#pragma once

#include <glib.h>

#include "os/local_socket.h"

#define CONTROL_MAX_MESSAGE (64 << 10)
/* A kind of recorder is a set of verbs, and has sockets of its own. This is that of `tally ctl`. */
#define CONTROL_USUAL_KIND "control"
/* A request that a recorder grants if it records the process that the argument gives. */
#define CONTROL_HAS_PROCESS "has"

/* Returns the line for the user, or NULL with an error. */
typedef char *control_handler(void *context, const char *verb, const char *argument,
			      GError **error);

/* Returns a descriptor that is readable when there are requests, or -1. */
int control_listen(const char *kind);
void control_serve(int fd, control_handler *handle, void *context);

/* The pid_t of each recorder that listens. */
GArray *control_find(const char *kind);

/* Asks the recorder that has this pid, or else the nearest ancestor that is one. */
char *control_ask(const char *kind, pid_t pid, const char *verb, const char *argument,
		  GError **error);

/* The same through a socket that is a file in the open `folder`. `pid` is that of its owner. */
int control_listen_in(int folder, const char *name);
char *control_ask_in(int folder, const char *name, pid_t pid, const char *verb,
		     const char *argument, GError **error);
