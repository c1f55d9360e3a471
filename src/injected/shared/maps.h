/* Reads the kernel's list of this process's executable mappings. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "injected/shared/protocol.h"

#define MAPS_BUFFER_SIZE (2 * LINK_MAX_TEXT)

typedef void maps_visitor(void *context, const struct link_mapping *mapping,
			  const char *permissions, const char *path);

/* `permissions` are as in "r-xp". Fails if the list cannot be opened. */
bool maps_visit_code(char buffer[MAPS_BUFFER_SIZE], maps_visitor *visit, void *context);

/* Never 0. It stays the same for a file that is loaded again, unless it was rewritten in between.
 */
uint64_t maps_identify_file(const struct link_mapping *mapping, const char *path);
