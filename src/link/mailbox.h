/*
 * The recorder's end of the mailbox in injected/shared/protocol.h. A futex cannot be polled, so a
 * thread waits at the doorbell and passes each ring on to a descriptor. It also keeps the heartbeat
 * going while the recorder is busy with something long.
 */
#pragma once

#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>

#include "injected/shared/protocol.h"

struct mailbox {
	struct link_mailbox *shared; /* the targets can write all of it */
	int fd;
	int bell; /* an eventfd of our owner's, readable when there may be a request */
	struct robust_list_head
		robust_head; /* the doorkeeper's, which leads the kernel to `keeper` */
	struct robust_list robust_entry;
	pthread_t doorkeeper;
	sem_t has_opened;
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

/* Takes over `fd`, a file of the mailbox's size or -1. Fails with errno. Needs a deinit either way.
 */
bool mailbox_init(struct mailbox *mailbox, int fd, int bell);
void mailbox_deinit(struct mailbox *mailbox);

/* Starts the thread, unless it runs. */
void mailbox_open(struct mailbox *mailbox);

/* From now on, questions fail at once. */
void mailbox_close(struct mailbox *mailbox);

/* Returns whether a request was waiting. `text` has room for LINK_MAX_TEXT bytes and a NUL. */
bool mailbox_take(struct mailbox *mailbox, struct mailbox_claim *claim,
		  struct link_request *request, char *text);

void mailbox_answer(struct mailbox *mailbox, struct mailbox_claim claim,
		    const struct link_reply *reply, const void *text, size_t text_size);
