/*
 * Turns files, folders and the URLs of stores into one profile, with late names and regrouping.
 * Nothing here prints: what is wrong but not fatal is left in the profile's warnings.
 *
 * `paths` is a list that ends in NULL and has at least one. `labels` holds further filters for a
 * store's labels; it ends in NULL, or is NULL.
 */
#pragma once

#include "query/query.h"
#include "query/regroup.h"
#include "symbols/debug_file.h"

struct selection {
	char *metric;
	char **pids;
	char **tids;
	char **cpus;
	char *since;
	char *until;
	char *at;
	char *slowest;
	char **labels;
	const char *row_label; /* the key of the label whose values are a report's rows, or NULL */
	const char *const *row_choices; /* what else its rows could be, for the error */
	struct filter filter;
	struct regrouping regrouping;
	bool is_read_again; /* the result is, with or without --native, so it stays unfolded */
	struct debug_search debug;
	GPtrArray *profiles; /* those that were loaded */
	GHashTable *settled; /* the rules that matched and the warnings that were printed */
};

/* Start with `SCOPED(selection) selection = { 0 }`, and let it outlive its queries. */
void selection_deinit(struct selection *selection);

/*
 * The merged and regrouped profile, which the selection owns. It readies `filter` for this profile:
 * for the URL of a store, which has applied the time range already, it leaves that out.
 */
struct profile *selection_load(struct selection *selection, char *const *paths, char *const *labels,
			       GError **error);

/*
 * The same for a caller that follows its files and says itself that they are live, so that this is
 * no gap. It frees all that were loaded before, and the caller frees the result.
 */
struct profile *selection_load_afresh(struct selection *selection, char *const *paths,
				      char *const *labels, GError **error);

/* A profile as it is stored, for the caller to free. */
struct profile *selection_read(struct selection *selection, char *const *paths, char *const *labels,
			       GError **error);

/* Before loading, for rows by `text`: one of `choices`, a label or NULL. Both must outlive it. */
bool selection_group(struct selection *selection, char *const *paths, const char *text,
		     const char *const *choices, GError **error);

/* Fails if `paths` name a store, for an `option` that needs detail which only files have. */
bool selection_refuse_store(char *const *paths, const char *option, GError **error);
