/* Questions to the recorder. Each has a socket of its own, so the program sees no descriptor. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "injected/shared/protocol.h"

struct question {
	unsigned type;
	uint64_t words[3];
	const char *text; /* may be NULL */
	bool may_take_long;
};

/*
 * Waits for a reply of `size` bytes, and sets `*fd` to its descriptor or -1. Fails if the recorder
 * is gone or out of reach. One that is stopped holds the program up once, and is not asked again.
 */
bool ask_recorder(const struct link_keys *keys, const struct question *question, void *reply,
		  size_t size, int *fd);

/* Its two halves, for one who keeps the socket. The first returns it, or -1. */
int ask_connect(const struct link_keys *keys);
bool ask_over(int own, const struct link_keys *keys, const struct question *question, void *reply,
	      size_t size, int *fd);

/* Not once it has gone, nor from another network namespace, nor with no descriptor to spare. */
bool ask_can_reach_recorder(const struct link_keys *keys);
