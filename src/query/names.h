/* Finds a function by as much of its name as a person would type. */
#pragma once

#include "query/groups.h"

/*
 * Which of the groups made so far `name` picks, by id. The first of these that picks any wins: the
 * whole name; the name without its parameters; without its template arguments too; and its last
 * parts, as "insert" is of "Tree::insert". Aliases count as names, and so does a whole
 * symbol. If none does, the error suggests near names.
 */
bool *names_find(const struct groups *groups, const char *name, GError **error);
