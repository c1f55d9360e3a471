/* Stretches of text inside a larger buffer, and the small steps that parsers take over them. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct span {
	const char *start;
	const char *end;
};

static inline size_t span_length(struct span span)
{
	return span.end - span.start;
}

static inline bool span_empty(struct span span)
{
	return span.start == span.end;
}

static inline struct span span_of(const char *text)
{
	return (struct span){ text, text + strlen(text) };
}

static inline bool span_starts(struct span span, const char *prefix)
{
	size_t length = strlen(prefix);
	return span_length(span) >= length && memcmp(span.start, prefix, length) == 0;
}

static inline bool span_equals(struct span span, const char *text)
{
	return span_length(span) == strlen(text) && span_starts(span, text);
}

/* Removes `prefix` or `suffix` if it is there. */
static inline bool span_take(struct span *span, const char *prefix)
{
	if (!span_starts(*span, prefix))
		return false;
	span->start += strlen(prefix);
	return true;
}

static inline bool span_take_last(struct span *span, const char *suffix)
{
	size_t length = strlen(suffix);
	if (span_length(*span) < length || memcmp(span->end - length, suffix, length) != 0)
		return false;
	span->end -= length;
	return true;
}

/* All of `content` but a byte-order mark. */
static inline struct span span_of_text(GBytes *content)
{
	size_t size;
	const char *data = g_bytes_get_data(content, &size);
	struct span span = size ? (struct span){ data, data + size } : span_of("");
	span_take(&span, "\xef\xbb\xbf");
	return span;
}

static inline void span_skip_space(struct span *span)
{
	while (span->start < span->end && g_ascii_isspace(*span->start))
		span->start++;
}

static inline struct span span_trim(struct span span)
{
	span_skip_space(&span);
	while (span.start < span.end && g_ascii_isspace(span.end[-1]))
		span.end--;
	return span;
}

static inline const char *span_find(struct span span, const char *text)
{
	return memmem(span.start, span_length(span), text, strlen(text));
}

/* Removes and returns what precedes `separator`, which goes too; everything if there is none. */
static inline struct span span_split(struct span *span, char separator)
{
	const char *found = memchr(span->start, separator, span_length(*span));
	struct span head = { span->start, found ? found : span->end };
	span->start = found ? found + 1 : span->end;
	return head;
}

/* Removes and returns the first or the last word, and the space around it. */
static inline struct span span_word(struct span *span)
{
	span_skip_space(span);
	struct span word = { span->start, span->start };
	while (word.end < span->end && !g_ascii_isspace(*word.end))
		word.end++;
	span->start = word.end;
	span_skip_space(span);
	return word;
}

static inline struct span span_last_word(struct span *span)
{
	*span = span_trim(*span);
	struct span word = { span->end, span->end };
	while (word.start > span->start && !g_ascii_isspace(word.start[-1]))
		word.start--;
	*span = span_trim((struct span){ span->start, word.start });
	return word;
}

/* Removes a number in base 10 or 16. Removes nothing if there is none or it needs over 64 bits. */
static inline bool span_number(struct span *span, unsigned base, uint64_t *number)
{
	const char *next = span->start;
	uint64_t value = 0;
	for (; next < span->end; next++) {
		unsigned digit = (unsigned)*next - '0';
		unsigned letter = ((unsigned)*next | 0x20) - 'a';
		if (digit > 9 && (base == 10 || letter > 5))
			break;
		if (__builtin_mul_overflow(value, base, &value) ||
		    __builtin_add_overflow(value, digit > 9 ? letter + 10 : digit, &value))
			return false;
	}
	if (next == span->start)
		return false;
	span->start = next;
	*number = value;
	return true;
}

static inline bool span_is_number(struct span span, unsigned base, uint64_t *number)
{
	return span_number(&span, base, number) && span_empty(span);
}

/* The first line that is neither blank nor a comment, for telling formats apart. */
static inline struct span span_first_line(struct span *text)
{
	while (!span_empty(*text)) {
		struct span line = span_trim(span_split(text, '\n'));
		if (!span_empty(line) && *line.start != '#')
			return line;
	}
	return *text;
}
