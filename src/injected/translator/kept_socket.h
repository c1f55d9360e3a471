/*
 * Landlock lets a program give up abstract sockets, as xz does, after which no new socket reaches
 * the recorder. One that was connected before still does. So we connect one ahead of each such
 * call, and keep it only if the call cut us off. The program's restrictions stay as it set them.
 */
#pragma once

#include "injected/shared/ask.h"

/* Makes the call landlock_restrict_self(). */
long kept_socket_restrict_self(const long arguments[6]);

/* Like ask_recorder(). Fails unless this very process has kept a socket, and still has it. */
bool kept_socket_ask(const struct question *question, void *reply, size_t size, int *fd);
