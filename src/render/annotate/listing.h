/* One annotated function or file, as rows that can be printed as text or as JSON. */
#pragma once

#include "query/annotate/assembly.h"
#include "render/annotate/sources.h"
#include "text/json.h"
#include "text/short_names.h"
#include "text/terminal.h"

enum listing_row_kind {
	LISTING_FILE,	/* heads the lines of one file */
	LISTING_LINE,	/* with number 0, stands for code that has no line */
	LISTING_ORIGIN, /* the source line of the instructions below it */
	LISTING_INSTRUCTION,
	LISTING_CALL, /* what the row above spends in one callee */
	LISTING_FOLD,
	LISTING_NOTE,
};

/* Text belongs to the listing, may hold any bytes, and is NULL where there is none. */
struct listing_row {
	enum listing_row_kind kind;
	struct place_cost cost;
	const char *text;
	const char *target; /* the name of the code that an instruction refers to */
	const char *comment;
	const char *file;
	uint32_t line;
	uint64_t address;
	const char *loop_marks;
	uint32_t loop_depth;
	const struct place_call *call;
	const struct instruction_site *site;
};

enum listing_extent {
	EXTENT_HOT,	 /* cold stretches are folded */
	EXTENT_UNFOLDED, /* from the first cost to the last; all of a file or of machine code */
	EXTENT_DATA,	 /* for programs: the lines that have a cost, and every call */
};

/* What all listings of one command share. */
struct lister {
	const struct annotation *annotation;
	const struct assembly *assembly; /* NULL for source */
	struct binaries *binaries;
	struct sources *sources;
	GHashTable *explained;	   /* names of the images that have had their one note */
	bool *is_called_by_script; /* by image; may be NULL */
	enum listing_extent extent;
	enum assembly_syntax syntax;
	size_t context; /* rows shown around a hot one */
	int64_t whole;	/* what shares are of; 0 if costs are to be shown as they are */
};

struct listing {
	const struct lister *lister;
	const struct subject *subject;
	bool has_instructions; /* and else lines */
	GArray *rows;
	GStringChunk *strings;
};

struct listing *listing_new(const struct lister *lister, size_t subject);
void listing_free(struct listing *listing);
AUTO_DEFINE(listing)

/* The names of all subjects, shortened so that they stay apart. */
struct short_names *listing_titles(const struct lister *lister, const struct terminal *terminal);

/* With no `titles`, the subject's name is whole. */
void listing_print(const struct listing *listing, struct short_names *titles,
		   const struct terminal *terminal);
json_t *listing_json(const struct listing *listing);

/* The rest is for the files that fill a listing. */
void listing_add_source(struct listing *listing);
void listing_add_assembly(struct listing *listing, const GArray *pieces);

const char *listing_text(struct listing *listing, const char *format, ...) G_GNUC_PRINTF(2, 3);
void listing_add(struct listing *listing, struct listing_row row);
void listing_add_note(struct listing *listing, const char *text);
void listing_add_calls(struct listing *listing, const struct place_cost *cost);

/* Stands for `count` rows that are left out, whose self costs come to `self`. */
void listing_add_fold(struct listing *listing, size_t count, const char *noun, int64_t self);

/* The file at `path`, checked against the image that has code for its `line`. */
struct source_file *listing_open_source(struct listing *listing, const char *path, uint32_t image,
					uint32_t line);

/* A cost as the margin shows it: a share, or a value. */
const char *listing_cost_text(const struct lister *lister, int64_t cost, char text[static 32]);

/* The least costs that make a row hot. */
struct heat {
	uint64_t self;
	uint64_t calls;
};

/* `costs` is of const struct place_cost pointers, for all of a subject's rows. */
struct heat listing_heat(const struct listing *listing, const GPtrArray *costs);
bool listing_is_hot(const struct heat *heat, const struct place_cost *cost);
