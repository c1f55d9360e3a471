/*
 * Gets an agent into each program that is run. The loader preloads one where it can. Otherwise we
 * trace the thread through its exec, and map the freestanding one.
 */
#pragma once

#include "link/agents.h"

/* For the command, which `child` is about to run. Fails if no agent can do anything in it. */
bool execs_expect_command(struct agents *agents, const char *program, pid_t child, GError **error);

/* Answers REQUEST_EXEC. */
void execs_judge(struct agents *agents, struct link_message *message);

/* Enters the programs that are waiting for that. */
void execs_serve(struct agents *agents);

GPtrArray *execs_new_list(void);

/* Whether the process has announced a program that we have yet to enter. */
bool execs_is_under_way(const struct agents *agents, pid_t pid);

/* Adds a gap for a program that is not recorded, or not wholly, and tells the user. */
void execs_warn_of_program(struct agents *agents, enum gap_kind kind, const char *program,
			   const char *reason);
