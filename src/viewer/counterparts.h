/*
 * In a difference the page chooses functions and threads of the new profile. Ids, paths and even
 * names differ between two runs, so this finds what stands for them in the old one.
 */
#pragma once

#include "query/diff/diff.h"

struct counterparts;

/* Pairs functions as `diff` does, which it takes over. */
struct counterparts *counterparts_new(struct diff *diff);
void counterparts_free(struct counterparts *counterparts);

/* The new function for an old one; that itself if there is none, or `counterparts` is NULL. */
const struct group *counterparts_of_function(const struct counterparts *counterparts,
					     const struct group *old);

/*
 * By old thread: whether it stands for one that `is_chosen` has, or with `by_process`, whether its
 * process stands for that of one. Namesakes are paired in the order of their ids.
 */
bool *counterparts_of_threads(struct profile *old, struct profile *new, const bool *is_chosen,
			      bool by_process);
