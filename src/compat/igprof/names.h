/* What igprof-analyse calls each frame, after its options for naming, hiding and merging. */
#pragma once

#include "formats/igprof/symbols.h"

struct igprof_name_options {
	bool demangle;
	bool resolve;
	bool no_filter;
	bool merge_libraries;
	GPtrArray *substitutions; /* of "s/REGEX/NAME/;..." */
	const char *ancestry;	  /* "REGEX>REGEX/NAME", or NULL */
};

enum igprof_role {
	IGPROF_SHOWN,
	IGPROF_FOLDED,	/* its cost is its caller's */
	IGPROF_DROPPED, /* with all that it calls */
};

/* As in IgProf, frames of one name are one function whatever their file. */
struct igprof_name {
	const char *shown;
	/* not in the key */
	const char *symbol; /* before demangling */
	const char *file;
};

#define IGPROF_ROOT_NAME 1

struct igprof_names {
	const struct igprof_name_options *options;
	struct table table;  /* of struct igprof_name */
	GStringChunk *texts; /* one copy of each, so that keys compare as pointers */
	GArray *substitutions;
	GPtrArray *ancestors; /* of GRegex */
	const char *heir;     /* the name for the last of them */
};

struct igprof_names *igprof_names_new(const struct igprof_name_options *options, GError **error);
void igprof_names_free(struct igprof_names *names);
AUTO_DEFINE(igprof_names)

static inline const struct igprof_name *igprof_name(const struct igprof_names *names, uint32_t id)
{
	return table_row(&names->table, id);
}

struct igprof_frame {
	uint32_t name;
	enum igprof_role role;
};

/* `counter` decides which frames are hidden. `symbols` are those of `profile`. */
struct igprof_frame igprof_names_frame(struct igprof_names *names, const char *counter,
				       const struct profile *profile,
				       struct igprof_symbols *symbols, uint32_t location);

/* Whether a call between frames of one name becomes one frame. */
bool igprof_names_collapse(const struct igprof_names *names);

/* The name for a frame below `*matched` of the ancestors, which grows if this is the next one. */
uint32_t igprof_names_descend(struct igprof_names *names, uint32_t id, uint32_t *matched);
