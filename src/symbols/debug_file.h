/* Finds an image's separate debug information. Whatever is found is checked to belong to it. */
#pragma once

#include "symbols/debug_servers.h"
#include "symbols/image_file.h"

struct debug_search {
	char **folders;			  /* searched before /usr/lib/debug; may be NULL */
	bool ask_servers;		  /* those in DEBUGINFOD_URLS */
	debug_servers_listener *listener; /* or NULL */
};

/* `root` is where the target's file system can be reached, or "" if it is ours. */
struct image_file *debug_file_by_id(const struct debug_search *search, const char *root,
				    const char *build_id);

/* By build id, else by the image's .gnu_debuglink. */
struct image_file *debug_file_find(const struct debug_search *search, const char *root,
				   const struct image_file *image);

/* The symbols that some distributions keep compressed in .gnu_debugdata. */
struct image_file *debug_file_embedded(const struct image_file *image);

/* The files that hold an image's DWARF. */
struct debug_files {
	struct image_file *main;
	struct image_file *shared;  /* between packages, by dwz; or NULL */
	struct image_file *package; /* a .dwp file, or NULL */
};

/* Fails if `file`, which describes `image`, has no DWARF. */
bool debug_files_init(struct debug_files *files, struct image_file *file,
		      const struct image_file *image, const struct debug_search *search,
		      const char *root);
void debug_files_deinit(struct debug_files *files);
