/* Parses a perf map or a jitdump file piece by piece, as it grows. Neither is trusted. */
#pragma once

#include "runtimes/jit_table.h"

#define JIT_MAX_RECORD_SIZE (64 << 10) /* of a line, or of a record up to the end of its name */

enum jit_format {
	JIT_PERF_MAP,
	JIT_DUMP,
};

struct jit_reader {
	enum jit_format format;
	GByteArray *rest; /* the start of a record whose end has not come */
	uint64_t to_skip;
	bool has_started;
	bool is_timed;
	bool is_damaged;
	int64_t last_stamp; /* all up to this time has been read, if the records have times */
	int64_t clock_lead; /* of the writer's monotonic clock over ours */
	size_t bad_lines;
};

void jit_reader_init(struct jit_reader *reader, enum jit_format format);
void jit_reader_deinit(struct jit_reader *reader);

/* The bytes were written between the monotonic times `since` and `now`. */
void jit_reader_take(struct jit_reader *reader, struct jit_table *table, const void *bytes,
		     size_t size, int64_t since, int64_t now);
