/*
 * Finds the brackets in a function's name, as the demanglers and compilers of C++, Rust and Go
 * write it. Any text is accepted. A character is a bracket only if it has a partner, and pairs
 * always nest. The symbols of operators and comparisons in template arguments are plain text.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "os/cleanup.h"

enum bracket_kind {
	BRACKET_NONE,
	BRACKET_ARGUMENTS,  /* of a template or generic: "<int>", or Go's "[int]" */
	BRACKET_PARAMETERS, /* of a function */
	BRACKET_OTHER,	    /* part of the name: "<T as Trait>", "(*T)", "{lambda#1}" */
};

struct name_bracket {
	uint32_t close;
	enum bracket_kind kind;
};

struct name_syntax {
	const char *text;
	struct name_bracket *brackets; /* by offset; set where a pair opens */
	/* The name without its return type, which surrounds it if it is a pointer to a function. */
	size_t start;
	size_t end;
};

/* `text` must outlive the result. */
struct name_syntax name_syntax_parse(const char *text);
void name_syntax_deinit(struct name_syntax *syntax);

/* The offset after the character at `at`, or after the whole pair that opens there. */
static inline size_t name_syntax_skip(const struct name_syntax *syntax, size_t at)
{
	return (syntax->brackets[at].kind ? syntax->brackets[at].close : at) + 1;
}

/* The offset after any "const", "&&" and the like at `at`. */
size_t name_syntax_pass_qualifiers(const struct name_syntax *syntax, size_t at);

static inline bool name_is_word_character(char c)
{
	return g_ascii_isalnum(c) || c == '_' || c == '$' || c & 0x80;
}
