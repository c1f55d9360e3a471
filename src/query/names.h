/* Finds a function by as much of its name as a person would type, and shortens long names. */
#pragma once

#include "query/groups.h"

/*
 * Which of the groups made so far `name` picks, by id. The first of these that picks any wins: the
 * whole name; the name without its parameters; without its template arguments too; and its last
 * parts, as "insert" is of "Tree::insert". If none does, the error suggests near names.
 */
bool *names_find(const struct groups *groups, const char *name, GError **error);

/* A copy with `filling` for the content of each outermost pair of brackets: "()" or "<>". */
char *name_elide(const char *name, const char *brackets, const char *filling);

/* A copy without the parameter list, its qualifiers and a compiler's " [clone .cold]". */
char *name_without_parameters(const char *name);

/* A copy without template arguments too. */
char *name_bare(const char *name);

/* A copy without the return type too, which the names of C++ templates have. */
char *name_shortest(const char *name);
