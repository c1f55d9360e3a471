/* tally report --locks: lists the locks that threads blocked on. */
#pragma once

#include "cli/report_spans.h"
#include "query/rows.h"

/* Returns the exit status. */
int report_locks(struct selection *selection, char *const *paths, enum report_format format,
		 const struct row_limits *limits);
