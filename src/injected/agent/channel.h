/* The agent's questions to its recorder. */
#pragma once

#include <stdbool.h>

#include "injected/agent/layout.h"
#include "injected/shared/ask.h"

struct answer {
	struct agent_reply reply;
	int fd; /* or -1 */
};

/* "TALLY_AGENT=...", as it was when the program started; NULL if there was none. */
const char *channel_variable(void);

/* Waits for the answer; `answer` may be NULL. Fails if the recorder is gone or out of reach. */
bool channel_ask(const struct question *question, struct answer *answer);
