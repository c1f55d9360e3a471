/* The generated code of one process: what stood at an address at the time of a sample. */
#pragma once

#include "target/address_space.h"

struct jit_settings {
	struct profile *profile;
	struct modules *modules;
	const char
		*runtime; /* the maps of programs that are called so are ours to remove; or NULL */
	void (*warn)(void *context, const char *line);
	void *context;
};

enum jit_frame_kind {
	JIT_FRAME_WITH_POINTER,
	JIT_FRAME_NOT_BUILT,   /* at a function's first instruction */
	JIT_FRAME_TRAMPOLINE,  /* Python's: one word, which may or may not be the frame pointer */
	JIT_FRAME_INTERPRETED, /* by HotSpot; it has a frame pointer */
};

struct jit_place {
	uint32_t location;
	enum jit_frame_kind kind;
};

struct jit_code;

/* `settings` must outlast it. `parent` is what it was forked from, or NULL. Times are monotonic. */
struct jit_code *jit_code_new(const struct jit_settings *settings, uint32_t pid, const char *name,
			      int64_t started_at, struct jit_code *parent);

/* Reads for the last time, and gives the names that come only now. */
void jit_code_free(struct jit_code *code);

/* For an anonymous mapping, or that of a jitdump file. */
void jit_code_note_mapping(struct jit_code *code, const struct map_event *event);

/* The location's name may come or change later. */
struct jit_place jit_code_find(struct jit_code *code, uint64_t pc, bool is_return, int64_t time);

/* The location for what an interpreted frame says it runs, or 0. */
uint32_t jit_code_find_method(struct jit_code *code, const struct address_space *space,
			      uint32_t tid, uint64_t method);
