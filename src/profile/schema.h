/* Describes the rows of model.h field by field, so one piece of code writes, reads and merges all.
 */
#pragma once

#include "profile/profile.h"

enum field_type {
	FIELD_U32,
	FIELD_ENUM, /* a uint32_t below `bound` */
	FIELD_64,
	FIELD_REFERENCE, /* an id in the table `bound` */
	FIELD_TEXT,
	FIELD_BYTES,
};

struct field {
	enum field_type type;
	uint16_t offset;
	uint16_t bound;
};

#define SCHEMA_MAX_FIELDS 12

struct schema {
	uint16_t row_size;
	uint16_t key_size; /* 0 if equal rows stay apart */
	bool changeable;   /* a later chunk may replace a row */
	bool optional;	   /* costs are right without it, so a reader may skip its chunks */
	uint8_t field_count;
	struct field fields[SCHEMA_MAX_FIELDS]; /* in the order of the file's columns */
};

extern const struct schema schemas[PROFILE_TABLE_COUNT];

/* Room for a row of any table. */
struct any_row {
	uint64_t words[SCHEMA_MAX_FIELDS];
};

static inline void *field_in(const struct field *field, const void *row)
{
	return (uint8_t *)row + field->offset;
}

static inline bool field_is_number(const struct field *field)
{
	return field->type != FIELD_TEXT && field->type != FIELD_BYTES;
}

int64_t field_number(const struct field *field, const void *row);
void field_set_number(const struct field *field, void *row, int64_t value);
const void *field_pointer(const struct field *field, const void *row);
void field_set_pointer(const struct field *field, void *row, const void *value);
