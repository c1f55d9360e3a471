/* Questions to the recorder. Each has a socket of its own, so the program sees no descriptor. */
#pragma once

#include <stdbool.h>

#include "agent/layout.h"

struct question {
	enum agent_request_type type;
	uint64_t words[2];
	const char *text; /* may be NULL */
};

struct answer {
	struct agent_reply reply;
	int fd; /* or -1 */
};

/* "TALLY_AGENT=...", as it was when the program started; NULL if there was none. */
const char *channel_variable(void);

/* Waits for the answer; `answer` may be NULL. Fails if the recorder is gone or out of reach. */
bool channel_ask(const struct question *question, struct answer *answer);
