/*
 * Runs one of the real recording commands on a small program of our own, in a child process. The
 * profile and the messages come back through pipes. What a recorder would store in the temporary
 * folder goes to one that is removed afterwards, and the cache is only read.
 */
#pragma once

#include <signal.h>

#include "profile/profile.h"

struct trials {
	char *program;
	int signals; /* readable once a signal that ends us is pending */
	sigset_t usual_mask;
};

bool trials_init(struct trials *trials, GError **error);

/* Removes the files. A signal that came meanwhile then takes its course. */
void trials_deinit(struct trials *trials);

bool trials_are_interrupted(const struct trials *trials);

struct trial {
	int (*command)(int argc, char **argv);
	const char *words; /* its name and options, with spaces between */
	bool attaches;	   /* the program is the recorder's sibling, as a user's would be */
	int work_ms;
};

struct trial_result {
	struct profile *profile; /* NULL if the command wrote none */
	char *refusal;		 /* NULL if it succeeded */
};

struct trial_result trial_run(const struct trials *trials, struct trial trial);
void trial_result_deinit(struct trial_result *result);
