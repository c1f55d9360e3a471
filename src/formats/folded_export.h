/* Writes folded stacks: a line "root;...;leaf VALUE" for each stack, in the order of the names. */
#pragma once

#include <stdio.h>

#include "query/query.h"

bool folded_export(struct query *query, FILE *out, GError **error);
