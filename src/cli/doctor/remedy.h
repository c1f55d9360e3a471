/* Turns the advice in a refusal (os/advice.h) into the one command that suits this process. */
#pragma once

#include <stdbool.h>

struct remedy {
	char *command;	    /* NULL if none is known */
	bool is_for_host;   /* it must be run outside this container or sandbox */
	bool is_impossible; /* no command could help */
};

/* `usage` is what follows "tally" in the command that was refused; it may be NULL. */
struct remedy remedy_for(const char *refusal, const char *usage);
void remedy_deinit(struct remedy *remedy);

/* Whether a message blames a missing privilege or a sandbox, which may bar other things too. */
bool remedy_is_privilege(const char *refusal);
