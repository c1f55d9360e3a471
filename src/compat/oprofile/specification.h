/* A profile specification: words such as session:previous or image:libc*, all of which must hold.
 */
#pragma once

#include <stdint.h>

#include "os/error.h"

enum op_tag {
	OP_ARCHIVE,
	OP_SESSION,
	OP_SESSION_EXCLUDE,
	OP_IMAGE,
	OP_IMAGE_EXCLUDE,
	OP_LIB_IMAGE,
	OP_LIB_IMAGE_EXCLUDE,
	OP_EVENT,
	OP_COUNT,
	OP_UNIT_MASK,
	OP_CPU,
	OP_TGID,
	OP_TID,
	OP_UNTAGGED,
	OP_TAG_COUNT
};

struct op_specification {
	GPtrArray *values[OP_TAG_COUNT]; /* of text; NULL for a tag that was not given */
};

/* `words` end in NULL. Start with zeros. */
bool op_specification_add(struct op_specification *specification, char *const *words,
			  GError **error);
void op_specification_deinit(struct op_specification *specification);

/* Whether one of the tag's values is this path or name, or a glob for it or its last part. */
bool op_specification_names(const struct op_specification *specification, enum op_tag tag,
			    const char *path);

/* These also hold if the tag was not given. */
bool op_specification_allows(const struct op_specification *specification, enum op_tag tag,
			     const char *path);
bool op_specification_allows_number(const struct op_specification *specification, enum op_tag tag,
				    uint64_t number);

/* Splits "SHARED { FIRST } { SECOND }" into two lists. Without braces it sets only `*second`. */
bool op_specification_split(char *const *words, char ***first, char ***second, GError **error);
