/*
 * Finds the runs that two inputs share, so that each counts once. A run keeps its id through
 * copying, compressing, merging and exporting, and an imported one has the hash of its file.
 *
 * Of two copies the fuller stays: the whole run rather than a narrowed export, and the longer
 * rather than one that was cut. A daemon's files are joined into one run of the profile, and can
 * then be left out only all together. Where no choice gives the right sum, the inputs are refused.
 */
#pragma once

#include "profile/profile.h"

/* Tells which file each of a profile's runs came from. */
struct run_list;

struct run_list *run_list_new(const struct profile *profile, const char *name);
void run_list_free(struct run_list *list);
AUTO_DEFINE(run_list)

/* After a merge that made run `row` of the added profile `first_row + row - 1`. Empties `added`. */
void run_list_append(struct run_list *list, struct run_list *added, uint32_t first_row);

/* A profile and its list. */
struct listed_profile {
	struct profile *profile; /* NULL once all of its runs are left out */
	struct run_list *runs;
};

/* Leaves each shared run in one of the two, with a warning. Either profile may be replaced. */
bool repeated_runs_remove(struct listed_profile *earlier, struct listed_profile *later,
			  GError **error);
