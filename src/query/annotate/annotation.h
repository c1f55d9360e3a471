/* Chooses the functions or files to annotate, and gives each of their source lines its cost. */
#pragma once

#include "query/annotate/places.h"
#include "query/rows.h"

enum subject_kind {
	SUBJECT_FUNCTION, /* as in a report: inlined code belongs to the function that was inlined
			   */
	SUBJECT_CODE,	  /* a function's machine code, with all that was inlined into it */
	SUBJECT_FILE,
};

struct annotation_request {
	enum subject_kind kind;
	char **functions;	      /* as in names.h; NULL for all */
	const struct group *function; /* or just the one with this name, image and file */
	char **files;		      /* globs for a path or its last parts; NULL for all */
	struct row_limits limits;
	bool drops_minor; /* leaves out what is both small and far below the costliest */
	/* With that, subjects whose source exists come first. May be NULL. */
	bool (*has_source)(void *context, const char *path);
	void *context;
};

struct annotated_line {
	const char *file; /* empty, with line 0, for code that has no line */
	uint32_t subject; /* an index */
	uint32_t line;
	/* not in the key */
	uint32_t image; /* the oldest that it was compiled into */
	uint32_t place;
	const struct place_cost *cost;
};

struct subject {
	const char *name;
	const char *image_name;
	const char *file; /* where it is defined, or empty */
	uint32_t line;
	uint32_t group;
	bool is_script; /* a function without machine code, which has lines even as SUBJECT_CODE */
	int64_t self;
	int64_t total;
	const struct annotated_line *lines; /* by file and line; none for SUBJECT_CODE */
	uint32_t line_count;
	GArray *locations; /* ids of those with a cost; only for SUBJECT_CODE */
};

struct annotation {
	struct query *query;
	enum subject_kind kind;
	struct groups *functions;
	struct places *places;
	GArray *subjects; /* costliest first */
	size_t hidden;	  /* left out by limits */
	struct table lines;
	struct place_costs *line_costs;
	const char **paths; /* by source; one spelling for each file, made when first needed */
};

/* Call annotation_prepare() first, and compute a summary only after it. */
void annotation_prepare(struct query *query);
struct annotation *annotation_new(struct query *query, const struct annotation_request *request,
				  GError **error);
void annotation_free(struct annotation *annotation);
AUTO_DEFINE(annotation)

static inline struct subject *annotation_subject(const struct annotation *annotation, size_t index)
{
	return &g_array_index(annotation->subjects, struct subject, index);
}

/* The file that a frame's line is in, or empty. */
const char *annotation_file_of(const struct annotation *annotation, const struct frame *frame);
