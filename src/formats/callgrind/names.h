/* The names in a Callgrind file, which may be defined once and then referred to by an id. */
#pragma once

#include "formats/import.h"

enum name_kind {
	NAME_OBJECT,
	NAME_SOURCE,
	NAME_FUNCTION,
	NAME_KIND_COUNT,
	NAME_VERBATIM_FUNCTION = NAME_KIND_COUNT /* keeps its suffixes and mangling */
};

/*
 * Reads "NAME", "(ID) NAME" or "(ID)", where `defined` is the import map of that kind's ids. The
 * result's id is an image, a source, or for a function whether it had a recursion suffix.
 */
bool callgrind_read_name(struct import *import, struct table *defined, enum name_kind kind,
			 struct span text, struct import_entry *name);
