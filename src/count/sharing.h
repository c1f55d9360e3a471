/* The recorder's end of --sharing, for one process; see injected/translator/sharing_layout.h. */
#pragma once

#include "count/process.h"
#include "link/link.h"

/* Answers COUNT_SHARING. */
void sharing_answer(struct counted_process *process, struct link *link,
		    struct link_message *message);

/* Compares the threads, enters what they fought over into the profile, and frees all. */
void sharing_finish(struct counted_process *process);
