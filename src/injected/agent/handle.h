/* Counts things that are known by one number: a pool's blocks, and descriptors. */
#pragma once

#include "injected/agent/thread.h"

/* If the number is in use, its last owner has lost it. `frame` is the hook's THIS_FRAME. */
void handle_open(enum agent_resource resource, uint64_t number, uint64_t size,
		 const uint64_t *frame);

/* An unknown number is ignored. */
void handle_close(enum agent_resource resource, uint64_t number);
