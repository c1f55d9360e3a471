/* The recorder's end of injected/shared/log.h. The process can write anything there, at any time.
 */
#pragma once

#include "injected/shared/log.h"

/* No record's fixed part is larger. */
#define LOG_READER_PADDING 64

struct log_reader {
	struct log_place place;
	uint32_t size_read;
	bool is_damaged; /* from then on nothing is read */
};

/*
 * Gets a private copy of a record, with LOG_READER_PADDING zeros behind it: any record can be read
 * as its type's struct, and its text has an end. Returns whether it makes sense.
 */
typedef bool log_reader_take(void *context, const struct log_record *record);

/* Takes the records that are new. Returns false if it was this call that met damage. */
bool log_reader_read(struct log_reader *reader, log_reader_take *take, void *context);
