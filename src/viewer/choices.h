/*
 * What the page has chosen, by identity: a function by its name, image and file, a thread by its
 * id, and a span by its thread and time. web/filters.js writes these parameters.
 */
#pragma once

#include "viewer/question.h"

/* Keeps only what also passes the page's filters, so those of the command line still hold. */
bool choices_narrow(struct question *question, enum viewer_side side, struct query *query,
		    GError **error);

/* The first of `functions` that `text` stands for, or NULL. */
const struct group *choices_find_function(struct groups *functions, const char *text);
