/* opannotate's layouts. */
#pragma once

#include "compat/oprofile/report.h"
#include "render/annotate/sources.h"

struct op_annotation {
	struct op_report report; /* its tables, threshold and stream */
	struct sources *sources;
	char **included_files; /* globs; may be empty, as the next two */
	char **excluded_files;
	char **base_folders;
	const char *output_folder; /* or NULL */
	const char *heading;
	bool with_source;
	bool is_intel;
};

/* The counts and percentages of each class, or blanks if `counts` is NULL. */
void op_annotate_counts(FILE *out, const struct op_tables *tables, const int64_t *counts);

/* Prints text so that it cannot end the comment that it stands in. */
void op_annotate_in_comment(FILE *out, const char *text);

/* A comment with the symbol's total. */
void op_annotate_total(FILE *out, const struct op_tables *tables, const struct op_symbol *symbol);

struct source_file *op_annotate_find(const struct op_annotation *annotation, const char *path);

/* As it stands in the file, without its end. */
void op_annotate_text(FILE *out, const struct source_file *file, uint32_t line);

bool op_annotate_source(const struct op_annotation *annotation, GError **error);
bool op_annotate_assembly(const struct op_annotation *annotation, GError **error);
