/* Prints a comparison as text, Markdown or JSON. */
#pragma once

#include "query/diff/verdict.h"
#include "text/json.h"
#include "text/terminal.h"

struct diff_report {
	const struct diff *diff;
	const GPtrArray *caveats;
	struct judgement judgement;
	double limit; /* that a verdict from verdict_against() is about */
};

/* Adds those of both sides, each marked as "Old" or "New" unless they share it. */
void diff_add_caveats(const struct diff *diff, GPtrArray *caveats);

void diff_print_text(const struct diff_report *report, const struct terminal *terminal);
void diff_print_markdown(const struct diff_report *report, const struct terminal *terminal);
void diff_print_json(const struct diff_report *report, FILE *out);

/* Parts of that JSON, for a head of the caller's own. */
json_t *diff_change_json(const struct change *change);
void diff_print_json_rows(const struct diff *diff, const json_t *head, FILE *out);
