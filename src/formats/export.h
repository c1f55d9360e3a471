/* The formats that a profile can be written in. */
#pragma once

#include <stdio.h>

#include "formats/compilers/compilers.h"

enum exporter_flags {
	EXPORT_BINARY = 1 << 0,	    /* not for a terminal */
	EXPORT_TAKES_ARCS = 1 << 1, /* otherwise call arcs are first turned into estimated stacks */
	EXPORT_ALL_METRICS = 1 << 2, /* otherwise only query->metric is written */
	EXPORT_DATABASE = 1 << 3, /* all of the profile, arguments too, and so as private as one */
	EXPORT_LACKS_COMMENTS = 1 << 4, /* it has no room for gaps */
};

/*
 * Filters and regrouping are already applied to query->profile, so `write` may read its tables as
 * they are, or through query/scan.h and query/tree.h. The caller checks `out` for errors.
 */
struct exporter {
	const char *format;
	bool (*write)(struct query *query, FILE *out, GError **error);
	enum exporter_flags flags;
	const char *summary;		     /* for --help */
	compiler_writer *write_for_compiler; /* in place of `write` */
};

/* Ends with a row of zeros. */
extern const struct exporter exporters[];
