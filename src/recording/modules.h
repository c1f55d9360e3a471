/*
 * The files that the recorded processes run code from. Each is opened when it is first mapped,
 * shared by all who map it, and read only once a stack passes through it. Where descriptors run
 * short, further files are parked; see image_file.h.
 *
 * An image inside an archive is a module of its own. One whose file cannot be opened, because it is
 * deleted or in a memfd and we are not root, is copied out of the process; see image_copy.h.
 */
#pragma once

#include "os/mapped_file.h"
#include "recording/archives.h"
#include "runtimes/python/image.h"
#include "symbols/image_copy.h"
#include "symbols/image_names.h"

struct module {
	uint32_t id;	/* never reused */
	uint32_t image; /* its row in the profile; 0 until module_load() */
	uint32_t mapping_count;
	bool is_anonymous;
	/* These are NULL for anonymous code, and for a file that could not be read. */
	struct image_file *file;
	struct frame_table *frame_table;
	struct image_names *names;
	struct python_image *python; /* see module_python() */
	bool is_python_known;
	struct python_range
		coroutine_start; /* a function that no stack goes beyond; may be empty */

	int fd;			   /* -1 if it could not be opened, or is parked */
	struct image_file *parked; /* or NULL */
	struct image_file *copy;   /* where it has no file of its own; or NULL */
	bool lacks_sections;	   /* the copy has only what the loader had mapped */
	bool was_asked_for;	   /* an agent has been asked for the rest */
	uint64_t base;		   /* where it starts in an archive, or 0 */
	uint32_t archive;	   /* the id of that */
	uint64_t loaded_size; /* code beyond this is a member's; 0 if the file is no ELF file */
	struct archive_search search;
	uint32_t searched_pid; /* in whose memory no image was found for it */
	struct stat status;
	int64_t unchanged_at; /* when `status` was last seen to hold */
	dev_t device;
	uint64_t inode;
	char *root; /* of a container that may have its debug file, or NULL; see roots.h */
	char *path;
};

struct modules;

/* `search` must outlast the result. */
struct modules *modules_new(struct profile *profile, const struct debug_search *search);
void modules_free(struct modules *modules);

/* `release` is called when descriptors run out, to make others let go of the modules' files. */
void modules_set_release(struct modules *modules, void (*release)(void *context), void *context);

/* Never NULL. The module stays while its `mapping_count` is above 0, or until the next call. */
struct module *modules_get(struct modules *modules, const struct map_event *event);

/*
 * For a module that lacks its sections, takes all of its file from a mapping of the process's.
 * modules_get() then gives a new module in its place.
 */
void modules_take_whole_file(struct modules *modules, const struct module *module,
			     struct image_source source);

/* Keeps the files of a process's container within reach, in case they are needed after its end. */
void modules_hold_root(struct modules *modules, uint32_t pid);

/* To be called now and then. */
void modules_tick(struct modules *modules);

/* For code in no known mapping. */
struct module *modules_anonymous(struct modules *modules);

void modules_load(struct modules *modules, struct module *module);

static inline bool module_is_elf(const struct module *module)
{
	return module->loaded_size || module->copy;
}

/* Its file, without making it an image of the profile; or NULL. The caller frees it. */
struct image_file *module_open_file(const struct module *module);

/* Whether it seems to hold an interpreter, which module_python() has yet to read. */
bool module_is_unread_python(struct module *module);

/* NULL if it holds no interpreter. */
const struct python_image *module_python(struct module *module);

/* The file of an image of the profile, if it is still open. */
const struct image_file *modules_file_of(const struct modules *modules, uint32_t image);
