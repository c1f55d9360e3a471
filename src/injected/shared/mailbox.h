/* The asker's end of the mailbox in protocol.h. It takes no lock, and makes only futex calls. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "injected/shared/protocol.h"

struct question {
	unsigned type;
	uint64_t words[3];
	const char *text; /* may be NULL */
	bool may_take_long;
	void *reply_text; /* room for LINK_MAX_TEXT bytes, or NULL */
};

/*
 * Waits while the recorder works. One that is stopped or blocked holds up a single asker for
 * a second, and until it moves again all questions fail at once.
 */
bool mailbox_ask(struct link_mailbox *mailbox, struct link_request request,
		 const struct question *question, struct link_reply *reply);

/* Whether the recorder has been given up on, though it has not ended the recording. */
bool mailbox_is_stalled(const struct link_mailbox *mailbox);

/* Whether all questions fail at once. */
bool mailbox_is_deaf(const struct link_mailbox *mailbox);
