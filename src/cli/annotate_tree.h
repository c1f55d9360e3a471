/* tally annotate --output-dir: an annotated copy of each source file, in a tree like theirs. */
#pragma once

#include "render/annotate/listing.h"

/* Lists the copies on standard output. Writes nothing outside `directory`, whatever the paths. */
bool annotate_tree_write(const struct lister *lister, const char *directory, const char *headline,
			 GError **error);
