/*
 * The recorder's end of the mailbox in injected/shared/protocol.h. A futex cannot be polled, so a
 * thread waits at the doorbell and passes each ring on to a descriptor. It also keeps the heartbeat
 * going while the recorder is busy with something long.
 */
#pragma once

#include <pthread.h>
#include <stdbool.h>

#include "injected/shared/protocol.h"

struct mailbox {
	struct link_mailbox *shared; /* the targets can write all of it */
	int fd;
	int rings; /* readable when there may be a request */
	pthread_t doorkeeper;
	bool has_doorkeeper; /* without one, requests wait for the next drain */
	bool is_closed;
	size_t next_slot;
	uint32_t swept_states[LINK_SLOT_COUNT];
	int64_t sweep_due;
};

/* A request that has been taken. */
struct mailbox_claim {
	size_t slot;
	uint32_t state;
};

/* Fails with errno. Needs a deinit either way. */
bool mailbox_init(struct mailbox *mailbox);
void mailbox_deinit(struct mailbox *mailbox);

/* From now on, questions fail at once. */
void mailbox_close(struct mailbox *mailbox);

/* Returns whether a request was waiting. `text` has room for LINK_MAX_TEXT bytes and a NUL. */
bool mailbox_take(struct mailbox *mailbox, struct mailbox_claim *claim,
		  struct link_request *request, char *text);

void mailbox_answer(struct mailbox *mailbox, struct mailbox_claim claim,
		    const struct link_reply *reply, const void *text, size_t text_size);
