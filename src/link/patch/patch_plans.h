/* Decides which places of an image get patches. Each image is read once for all processes. */
#pragma once

#include "injected/agent/layout.h"
#include "link/code_list.h"
#include "link/patch/allocators.h"

struct patch_plans {
	struct recording *recording;
	const struct agent_settings *settings;
	GArray *named;	    /* of struct named_function */
	GHashTable *images; /* by the id of their module */
};

/* `settings` and `named` must outlast it. */
void patch_plans_init(struct patch_plans *plans, struct recording *recording,
		      const struct agent_settings *settings, GArray *named);
void patch_plans_deinit(struct patch_plans *plans);

enum patch_scope {
	/* A preloaded agent has the functions that libraries export under the standard names. */
	SCOPE_PRELOADED_START,
	SCOPE_PRELOADED_LATER,
	SCOPE_FREESTANDING,
};

enum image_role {
	IMAGE_OTHER,
	IMAGE_PROGRAM,
	IMAGE_LIBC,
	IMAGE_LOADER,
	IMAGE_ALLOCATOR, /* a library with names of its own for it */
};

/* For one executable mapping of one process. */
struct patch_plan {
	struct link_range mapping;
	struct link_range image; /* with its variables */
	uint64_t bias;
	uint64_t epilogue; /* see borrowed_epilogue.h; or 0 */
	enum image_role role;
	GPtrArray *points;     /* of struct patch_point */
	const char *obstacles; /* the functions that cannot be patched, or NULL */
	bool has_allocator;
	bool may_hide_allocator; /* it is a stripped program, or is unreadable */
	bool is_go;
};

/*
 * Returns a struct patch_plan for the mapping at `address`, or with 0 for every one. Those of no
 * interest are left out.
 */
GArray *patch_plans_for(struct patch_plans *plans, struct code_list *code, uint64_t address,
			enum patch_scope scope);

/* Sets a bit for each system call that the freestanding agent is to see. */
void patch_plans_choose_system_calls(const struct patch_plans *plans, struct patch_table *table);
