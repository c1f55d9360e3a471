/* The options that diff and compare share: the verdict, the rows and the format. */
#pragma once

#include "render/diff/diff.h"

enum diff_format {
	FORMAT_TEXT,
	FORMAT_JSON,
	FORMAT_MARKDOWN,
};

extern const char *const diff_groupings[];

struct diff_options {
	bool takes_labels; /* for --by; set by the command */
	/* As typed. */
	char *by_text;
	char *format_text;
	char *sort;
	char *min_share;
	char *count;
	char *fail_over;
	gboolean all;
	gboolean ignores_warnings;
	/* As understood. */
	enum grouping by;
	enum diff_format format;
	struct row_limits limits;
	struct verdict_rules rules;
};

/* Start with `SCOPED(diff_options) options = { 0 }`. */
void diff_options_deinit(struct diff_options *options);

void diff_options_add(struct diff_options *options, GOptionContext *parser);
bool diff_options_understand(struct diff_options *options, GError **error);

/* Prints the comparison as they ask, with more caveats, and returns the exit status. */
int diff_options_print(const struct diff_options *options, struct diff *diff, GPtrArray *caveats,
		       struct judgement judgement);
