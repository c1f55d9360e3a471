/* Builds text in a fixed buffer, cutting off what does not fit. */
#pragma once

#include <stdint.h>
#include <string.h>

#include "injected/shared/protocol.h"

struct text {
	size_t length;
	char bytes[LINK_MAX_TEXT + 256];
};

static inline struct text *text_add_bytes(struct text *text, const void *bytes, size_t size)
{
	size_t room = sizeof(text->bytes) - 1 - text->length;
	size = size < room ? size : room;
	memcpy(text->bytes + text->length, bytes, size);
	text->length += size;
	text->bytes[text->length] = '\0';
	return text;
}

static inline struct text *text_add(struct text *text, const char *more)
{
	return text_add_bytes(text, more, strlen(more));
}

static inline struct text *text_start(struct text *text, const char *first)
{
	text->length = 0;
	return text_add(text, first);
}

static inline struct text *text_add_number(struct text *text, uint64_t number, unsigned base)
{
	char digits[20];
	size_t start = sizeof(digits);
	do
		digits[--start] = "0123456789abcdef"[number % base];
	while (number /= base);
	return text_add_bytes(text, digits + start, sizeof(digits) - start);
}
