/* ClickHouse's RowBinary format: little-endian numbers, and text and arrays after their length. */
#pragma once

#include "profile/profile.h"
#include "unwind/cursor.h"

void row_put_u8(GByteArray *out, uint8_t value);
void row_put_u32(GByteArray *out, uint32_t value);
void row_put_u64(GByteArray *out, uint64_t value);
void row_put_length(GByteArray *out, size_t length);
void row_put_text(GByteArray *out, const char *text);

/* An array of the text, or the uint32_t, at `first` and at every `stride` bytes after it. */
void row_put_texts(GByteArray *out, const char *const *first, size_t count, size_t stride);
void row_put_u32s(GByteArray *out, const uint32_t *first, size_t count, size_t stride);

/* The arrays of a set's names and of its values. */
void row_put_labels(GByteArray *out, const struct profile *profile, uint32_t labels);

/* The length of an array. Fails the cursor if so many of `item_size` bytes cannot follow. */
size_t row_take_length(struct cursor *row, size_t item_size);

/* As a profile_string(), up to any NUL in it. */
const char *row_take_text(struct cursor *row, struct profile *profile);
GPtrArray *row_take_texts(struct cursor *row, struct profile *profile);

/* An array that must have `count` items. It has even after a failure, so it is safe to index. */
GPtrArray *row_take_texts_for(struct cursor *row, struct profile *profile, size_t count);

/* A cursor over an array that must have `count` numbers of `item_size` bytes. */
struct cursor row_take_numbers_for(struct cursor *row, size_t item_size, size_t count);

uint32_t row_take_labels(struct cursor *row, struct profile *profile);
