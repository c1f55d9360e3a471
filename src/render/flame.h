/* Draws a report's call tree as a flame graph in text. */
#pragma once

#include "render/report.h"

struct flame_request {
	const bool *roots; /* by group: the functions to zoom in on; or NULL */
	double min_share;  /* of the graph; narrower frames get no box of their own */
	bool has_all_levels;
};

/* All that follows the heading. The report's rows must be a whole tree. */
void flame_print(const struct report *report, struct flame_request request,
		 const struct terminal *terminal);
