/* The options that all reading commands share: the metric, the filters and the regrouping. */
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
	char **labels;
	struct filter filter;
	struct regrouping regrouping;
	struct debug_search debug;
	GPtrArray *profiles; /* those that were loaded */
	GHashTable *settled; /* the rules that matched and the warnings that were printed */
};

/* Start with `SCOPED(selection) selection = { 0 }`, and let it outlive its queries. */
void selection_deinit(struct selection *selection);

void selection_add_options(struct selection *selection, GOptionContext *options);

/* Loads and merges `paths`, a list that ends in NULL; an empty one means the default file. */
struct query *selection_open(struct selection *selection, char *const *paths, GError **error);

/*
 * The first half of that: the regrouped profile, which the selection owns. It readies `filter` for
 * this profile: for the URL of a store, which has applied the time range already, it leaves that
 * out.
 */
struct profile *selection_load(struct selection *selection, char *const *paths, GError **error);

/* The same, with further filters for a store's labels. `labels` ends in NULL, or is NULL. */
struct profile *selection_load_labelled(struct selection *selection, char *const *paths,
					char *const *labels, GError **error);

/* Those options that choose a part of a store. selection_add_options() includes them. */
void selection_add_store_options(struct selection *selection, GOptionContext *options);

/* Fails if `paths` name a store, for an `option` that needs detail which only files have. */
bool selection_refuse_store(char *const *paths, const char *option, GError **error);

/* A profile as it is stored, for the caller to free. */
struct profile *selection_read(struct selection *selection, char *const *paths, char *const *labels,
			       GError **error);

/* The options and files as words for a shell, each after a space, for a command to suggest. */
char *selection_repeat(const struct selection *selection, char *const *paths);

/* Prints the warnings that came up since the last call. Reading samples may add some. */
void selection_warn(struct selection *selection);

/* The index of `text` in `choices`, a list that ends in NULL; 0 if `text` is NULL, -1 on error. */
int cli_parse_choice(const char *option, const char *text, const char *const *choices,
		     GError **error);

/* Parses "2%" or "2" as 0.02. Leaves `share` alone if `text` is NULL. */
bool cli_parse_share(const char *option, const char *text, double *share, GError **error);

/* Parses a number of rows. Leaves `count` alone if `text` is NULL. */
bool cli_parse_count(const char *option, const char *text, size_t *count, GError **error);

/* Says each of `lines` on stderr. */
void cli_say_all(const char *prefix, const GPtrArray *lines);

/* The exit status after printing: `status`, or CLI_ERROR if standard output took no more. */
int cli_finish_output(int status);
