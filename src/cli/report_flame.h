/* tally report --flame. */
#pragma once

#include "open/selection.h"
#include "render/flame.h"

/* Returns the exit status. `zoom` is a function's name as it was typed, or NULL. */
int report_flame(struct selection *selection, char *const *paths, enum grouping by,
		 const char *zoom, struct flame_request request);
