/*
 * The bounds-checked cursor behind all binary parsing. A read past the end yields zero and sets
 * `failed` for good, so a parser reads a whole record and checks once. Values are little-endian.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct cursor {
	const uint8_t *at;
	const uint8_t *end;
	bool failed;
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
	const uint8_t *start = bytes;
	return (struct cursor){ .at = start, .end = size ? start + size : start };
}

static inline size_t cursor_left(const struct cursor *cursor)
{
	return (size_t)(cursor->end - cursor->at);
}

static inline void cursor_fail(struct cursor *cursor)
{
	cursor->at = cursor->end;
	cursor->failed = true;
}

/* Steps over `size` bytes and returns where they start, or NULL. */
static inline const uint8_t *cursor_bytes(struct cursor *cursor, uint64_t size)
{
	if (size > cursor_left(cursor)) {
		cursor_fail(cursor);
		return NULL;
	}
	const uint8_t *bytes = cursor->at;
	if (size)
		cursor->at += size;
	return bytes;
}

/* Steps over `size` bytes and returns a cursor that sees only them. */
static inline struct cursor cursor_take(struct cursor *cursor, uint64_t size)
{
	const uint8_t *bytes = cursor_bytes(cursor, size);
	struct cursor part = cursor_over(bytes, bytes ? size : 0);
	part.failed = cursor->failed;
	return part;
}

#define CURSOR_DEFINE_READ(name, type)                                      \
	static inline type name(struct cursor *cursor)                      \
	{                                                                   \
		type value = 0;                                             \
		const uint8_t *bytes = cursor_bytes(cursor, sizeof(value)); \
		if (bytes)                                                  \
			__builtin_memcpy(&value, bytes, sizeof(value));     \
		return value;                                               \
	}

CURSOR_DEFINE_READ(cursor_u8, uint8_t)
CURSOR_DEFINE_READ(cursor_u16, uint16_t)
CURSOR_DEFINE_READ(cursor_u32, uint32_t)
CURSOR_DEFINE_READ(cursor_u64, uint64_t)

/* Unsigned LEB128, which is also the varint of the profile file. */
static inline uint64_t cursor_uleb(struct cursor *cursor)
{
	uint64_t value = 0;
	for (unsigned shift = 0; shift < 70 && cursor->at < cursor->end; shift += 7) {
		uint8_t byte = *cursor->at++;
		value |= (uint64_t)(byte & 0x7f) << shift;
		if (!(byte & 0x80))
			return value;
	}
	cursor_fail(cursor);
	return 0;
}

static inline int64_t cursor_sleb(struct cursor *cursor)
{
	const uint8_t *start = cursor->at;
	uint64_t value = cursor_uleb(cursor);
	size_t bits = 7 * (size_t)(cursor->at - start);
	if (!cursor->failed && bits < 64 && (cursor->at[-1] & 0x40))
		value |= ~UINT64_C(0) << bits;
	return (int64_t)value;
}

/* A NUL-terminated string; the empty string on failure. */
static inline const char *cursor_string(struct cursor *cursor)
{
	const char *text = (const char *)cursor->at;
	while (cursor->at < cursor->end) {
		if (!*cursor->at++)
			return text;
	}
	cursor_fail(cursor);
	return "";
}
