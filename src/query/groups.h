/*
 * What the rows of a report stand for. Code is grouped by its names and not by its ids, so that
 * merged files and rebuilt binaries share rows: a function is its name, its image's name and its
 * source file. Groups are made when first asked for, and known by dense ids.
 */
#pragma once

#include "profile/profile.h"
#include "profile/samples.h"

enum grouping {
	BY_FUNCTION,
	BY_IMAGE,
	BY_FILE,
	BY_LINE,
	BY_ADDRESS,
	/* These six group samples by their owner, and code by function. */
	BY_PROCESS,
	BY_THREAD,
	BY_CPU,
	BY_PROGRAM,
	BY_COMMAND,
	BY_LABEL, /* the profile's `row_label` */
	BY_NAME,  /* functions by name alone, as folded stacks know them */
};

/* As users spell each, up to BY_COMMAND; ends in NULL. */
extern const char *const grouping_names[];

static inline bool grouping_is_by_owner(enum grouping by)
{
	return by >= BY_PROCESS && by <= BY_LABEL;
}

/* Whether its tree is the tree of processes, and not of calls. */
static inline bool grouping_is_by_lineage(enum grouping by)
{
	return by == BY_PROGRAM || by == BY_COMMAND;
}

/* What is none of `names` is taken for a label. NULL is the default. */
enum grouping grouping_parse(const char *text, const char *const *names);

enum {
	GROUP_CUT = 1, /* the root of all cut stacks */
	GROUP_UNKNOWN,
};

/* Text is the profile's, and empty where it does not apply. */
struct group {
	const char *name;
	const char *image;
	const char *file;
	const char *function; /* that holds an address */
	uint64_t address;
	uint32_t line;
	uint32_t owner; /* a process's or thread's id, or a sample's CPU column */
	uint32_t kernel;
	uint32_t cut;
	/* not in the key */
	const char *within;  /* the function that holds a line or address, if there is just one */
	const char *aliases; /* as in struct function; NULL if there are none */
	const char *linkage_name; /* of one of its functions, or NULL */
};

struct groups {
	struct profile *profile;
	enum grouping by;
	struct table table;
	GArray *known; /* groups by function, frame or location; 0 until asked for */
	bool mixes_machines;
};

struct groups *groups_new(struct profile *profile, enum grouping by);
void groups_free(struct groups *groups);
AUTO_DEFINE(groups)

static inline const struct group *groups_get(const struct groups *groups, uint32_t id)
{
	return table_row(&groups->table, id);
}

/* The grouping as users spell it. */
const char *groups_heading(const struct groups *groups);

/* By name, then by whatever else tells them apart. */
int groups_compare(const struct group *a, const struct group *b);

/* By group: what tells a function from others of its name and image, or NULL. Free the array. */
const char **groups_find_telling_files(const struct groups *groups);

/* Stores the groups of a location's frames, innermost first, and returns how many: at least one. */
size_t groups_of_location(struct groups *groups, uint32_t location,
			  uint32_t chain[PROFILE_MAX_INLINE_DEPTH]);

/* The last of those: the group that holds the location's machine code. */
uint32_t groups_outermost(struct groups *groups, uint32_t location);

/* Not for groups by image or by address. */
uint32_t groups_of_frame(struct groups *groups, uint32_t frame);

/* For a grouping by owner: the column of samples that tells it, and the group of a value there. */
enum sample_column groups_owner_column(const struct groups *groups);
uint32_t groups_of_owner(struct groups *groups, uint32_t id);

/* For a grouping by program, command or label. */
uint32_t groups_of_process(struct groups *groups, uint32_t id);

/* By group: a name that fits a table, where commands are grouped; else NULL. Free it as a GStrv. */
char **groups_shorten_commands(const struct groups *groups, size_t width);
