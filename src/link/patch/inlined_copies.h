/*
 * Calls that were inlined pass no patch. A copy gives itself away by updating the allocator's
 * variable from code that is not the allocator's.
 */
#pragma once

#include "injected/shared/protocol.h"
#include "symbols/image_file.h"

/*
 * `bodies` has a struct link_range for each function of the allocator. One that calls any other
 * function is not judged, since its copies may lead to a hook too.
 */
bool inlined_copies_exist(const struct image_file *file, struct link_range function,
			  const GArray *bodies);
