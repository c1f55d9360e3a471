/* The environment that makes a program load the agent and join the recording. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "injected/shared/proc_text.h"

struct environment_plan {
	size_t room;	      /* for a changed environment; 0 if it is to stay as it is */
	const char *variable; /* NULL if the program is to run without the agent */
	bool loads_kept_file;
	char kept_path[PROC_TEXT_PATH_SIZE];
};

/* Finds the agent's own file. */
void environment_prepare(void);

/* Also tells the recorder, which says whether `program` can take an agent. It may be NULL. */
void environment_plan(struct environment_plan *plan, const char *program, char *const *variables);

/* Makes the list in `room`, with nothing but stores: a child of vfork() may not allocate. */
char **environment_build(const struct environment_plan *plan, char *const *variables, void *room);

/* Whether the program was started with a recorder's variable. */
bool environment_has_heritage(void);
