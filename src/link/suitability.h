/* Whether the agent can do its work in a program, judged from the program's file. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

enum suitability {
	NOT_FOUND, /* which exec will report */
	SUITABLE,
	SUITABLE_IN_PART,
	SUITABLE_IF_MAPPED,	  /* no loader runs, so it takes the freestanding agent */
	SUITABLE_WITHOUT_PRELOAD, /* the same, and its loader would complain of the other */
	UNSUITABLE,
	UNSUITABLE_AND_HARMED, /* the loader or the program would complain of the agent */
};

static inline bool suitability_needs_mapping(enum suitability verdict)
{
	return verdict == SUITABLE_IF_MAPPED || verdict == SUITABLE_WITHOUT_PRELOAD;
}

/*
 * `program` is as given to execvp() by process `runner`. Unless it is suitable, `*reason` is set to
 * words such as "it is statically linked".
 */
enum suitability suitability_of(const char *program, pid_t runner, bool needs_allocator,
				const char **reason);

/* Why the translator cannot run the program at `path`, or NULL. */
const char *suitability_for_translation(const char *path);
