/* The file's framing: a header, then typed, checksummed zstd chunks. See docs/file-format.md. */
#pragma once

#include <glib.h>

#include "unwind/cursor.h"

/* The high bit and the line ends show when a file was handled as text. */
#define FILE_MAGIC "\x89TALLY\r\n"
#define FILE_MAGIC_SIZE 8
#define FILE_VERSION 1
#define FILE_HEADER_SIZE 12

#define CHUNK_MAX_PAYLOAD (256 << 20)

/* Stored in files. */
enum chunk_type {
	CHUNK_SAMPLES = 1,
	CHUNK_END = 2,
	CHUNK_FIRST_TABLE = 16, /* plus an enum profile_table */
};

enum chunk_flags {
	CHUNK_SKIPPABLE = 1 << 0, /* a reader that does not know the type may pass over it */
};

struct chunk {
	uint16_t type;
	uint16_t flags;
	const uint8_t *content; /* one zstd frame */
	uint32_t size;
};

enum chunk_status {
	CHUNK_GOOD,
	CHUNK_CUT_SHORT,
	CHUNK_DAMAGED,
};

void chunk_put_file_header(GByteArray *out);
void chunk_put(GByteArray *out, uint16_t type, uint16_t flags, GBytes *compressed);

/* Reads the chunk at `cursor`. After a bad one the cursor stands where a next one may begin. */
enum chunk_status chunk_next(struct cursor *cursor, struct chunk *chunk);

/*
 * A file's header and its chunks of the types in the set `types`, in which bit N stands for type N.
 * It seeks past the others, and stops at the first that is damaged.
 */
GBytes *chunk_read_some(int fd, uint64_t types);

GBytes *chunk_compress(const GByteArray *payload);

/* NULL if the frame is malformed or larger than CHUNK_MAX_PAYLOAD. */
GBytes *chunk_decompress(const void *frame, size_t size);
