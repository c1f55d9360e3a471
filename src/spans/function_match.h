/* Whether a symbol is the function that a user has typed. */
#pragma once

#include <stdbool.h>

struct function_pattern {
	char *typed;
	char *squeezed;	  /* without spaces */
	char *identifier; /* its last word, which even a mangled symbol holds; may be empty */
};

enum function_match {
	MATCH_NONE,
	MATCH_LOOSE, /* it has a further namespace, class or package before it */
	MATCH_EXACT, /* perhaps but for its parameters and template arguments */
};

void function_pattern_init(struct function_pattern *pattern, const char *typed);
void function_pattern_deinit(struct function_pattern *pattern);

enum function_match function_match(const struct function_pattern *pattern, const char *symbol);

/* What the spans of a loose match are called. The caller frees it. */
char *function_match_name(const char *symbol);
