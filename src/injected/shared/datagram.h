/* The one question that does not go through the mailbox: that for the mailbox itself. */
#pragma once

#include <stdbool.h>

#include "injected/shared/protocol.h"

/*
 * Waits a second for a recorder that is stopped, and ten for one that is busy. Each of `fds` is set
 * to a descriptor that came with the reply, or to -1.
 */
bool datagram_ask(const struct link_request *request, struct link_reply *reply,
		  int fds[LINK_FD_COUNT]);

/* Whether the program's seccomp filters allow all that this does. */
bool datagram_is_allowed(void);
