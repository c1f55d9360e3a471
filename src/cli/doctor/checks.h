/* What `tally doctor` tries, and what counts as working. */
#pragma once

#include "cli/doctor/trial.h"

struct check {
	const char *name;
	const char *purpose;
	const char *usage; /* the words after "tally" with which a user would do the same */
	struct trial trial;
	/* It works if the trial's profile has a cost of this metric below this function. */
	const char *metric;   /* NULL for the first */
	const char *function; /* NULL for any */
	/* Or else if this says so, where it is set. */
	bool (*is_shown_by)(struct profile *profile);
	bool names_capture; /* the answer tells which one the command chose */
	/* For a check without a trial: gives the answer's detail, or fails. */
	char *(*look)(GError **error);
};

/* The last has no name. */
extern const struct check checks[];

struct answer {
	const struct check *check;
	bool works;
	char *detail; /* the cause if it does not work; may be NULL if it does */
};

struct answer check_run(const struct check *check, const struct trials *trials);
