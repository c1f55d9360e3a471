/* The generated code of one process: what stood at an address at the time of a sample. */
#pragma once

#include "os/mapped_file.h"
#include "profile/profile.h"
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

struct jit_code;

/* `settings` must outlast it. `parent` is what it was forked from, or NULL. Times are monotonic. */
struct jit_code *jit_code_new(const struct jit_settings *settings, uint32_t pid, const char *name,
			      int64_t started_at, struct jit_code *parent);

/* Reads for the last time, and gives the names that come only now. */
void jit_code_free(struct jit_code *code);

/* For an anonymous mapping, or that of a jitdump file. */
void jit_code_note_mapping(struct jit_code *code, const struct map_event *event);

/* Gives a FRAME_GENERATED its rule, and a location as its id, whose name may change later. */
void jit_code_describe(struct jit_code *code, struct walk_frame *frame, struct memory_view *stack,
		       uint32_t tid, int64_t time);
