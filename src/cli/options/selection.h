/* The options that all reading commands share: the metric, the filters and the regrouping. */
#pragma once

#include "open/selection.h"

void selection_add_options(struct selection *selection, GOptionContext *options);

/* A query on what selection_load() gives. No `paths` mean the default file. */
struct query *selection_open(struct selection *selection, char *const *paths, GError **error);

/* Those options that choose a part of a store. selection_add_options() includes them. */
void selection_add_store_options(struct selection *selection, GOptionContext *options);

/* The options as words for a shell, each after a space. */
char *selection_repeat(const struct selection *selection);

/* Makes the commands that are suggested from now on repeat the options and `paths`. */
void selection_set_suggestions(const struct selection *selection, char *const *paths);

/* Prints the warnings that came up since the last call. Reading samples may add some. */
void selection_warn(struct selection *selection);

/* The index of `text` in `choices`, a list that ends in NULL; 0 if `text` is NULL, -1 on error. */
int cli_parse_choice(const char *option, const char *text, const char *const *choices,
		     GError **error);

/* Parses "yes" or "no". Leaves `answer` alone if `text` is NULL. */
bool cli_parse_answer(const char *option, const char *text, bool *answer, GError **error);

/* Parses "2%" or "2" as 0.02. Leaves `share` alone if `text` is NULL. */
bool cli_parse_share(const char *option, const char *text, double *share, GError **error);

/* Parses a number of rows. Leaves `count` alone if `text` is NULL. */
bool cli_parse_count(const char *option, const char *text, size_t *count, GError **error);

/* Says each of `lines` on stderr. */
void cli_say_all(const char *prefix, const GPtrArray *lines);

/* The exit status after printing: `status`, or CLI_ERROR if standard output took no more. */
int cli_finish_output(int status);
