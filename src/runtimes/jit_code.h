/* The generated code of one process: what stood at an address at the time of a sample. */
#pragma once

#include "os/mapped_file.h"
#include "profile/profile.h"
#include "runtimes/jit_table.h"
#include "symbols/image_file.h"
#include "unwind/walk.h"

/* What the recording knows of a process's mappings. */
struct jit_host {
	/* The image of code that has no file. */
	uint32_t (*anonymous_image)(void *context);
	/* The mapped file whose path ends in `suffix`, and how far above its addresses; or NULL. */
	const struct image_file *(*find_library)(void *context, uint32_t pid, const char *suffix,
						 uint64_t *bias);
	void *context;
};

struct jit_settings {
	struct profile *profile;
	struct jit_host host;
	/* The maps of programs that are called so are ours to remove. May be NULL. */
	const char *runtime;
	void (*warn)(void *context, const char *line);
	void *context;
};

static inline bool jit_settings_owns_map(const struct jit_settings *settings, const char *program)
{
	return settings->runtime && g_str_has_prefix(program, settings->runtime);
}

struct jit_code;

/* `settings` must outlast it. `parent` is what it was forked from, or NULL. Times are monotonic. */
struct jit_code *jit_code_new(const struct jit_settings *settings, uint32_t pid, const char *name,
			      int64_t started_at, struct jit_code *parent);

/* Reads for the last time, and gives the names that come only now. */
void jit_code_free(struct jit_code *code);

/* Finds where its files will be, which takes a living process. */
void jit_code_locate(struct jit_code *code);

/* For an anonymous mapping, or that of a jitdump file. */
void jit_code_note_mapping(struct jit_code *code, const struct map_event *event);

/* Reads the files, unless that was done since `time`. */
void jit_code_catch_up(struct jit_code *code, int64_t time);

struct jit_progress {
	const struct jit_table *table;
	int fd;	    /* of the file that is read, or -1 */
	off_t size; /* how much of it the table has */
};

struct jit_progress jit_code_progress(struct jit_code *code);

struct jit_place {
	uint32_t location; /* whose name may change later */
	struct unwind_rule rule;
	int32_t method_slot; /* in an interpreter: where a frame has its method, from its pointer */
};

struct jit_place jit_code_find(struct jit_code *code, uint64_t pc, bool is_return, int64_t time);

/* The location for what an interpreted frame says it runs, or 0. */
uint32_t jit_code_find_method(struct jit_code *code, uint32_t tid, uint64_t method, int64_t time);

/* Gives a FRAME_GENERATED its rule, and the location of its place or its method as its id. */
void jit_code_describe(struct jit_code *code, struct walk_frame *frame, struct memory_view *stack,
		       uint32_t tid, int64_t time);
