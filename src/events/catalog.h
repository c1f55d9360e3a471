/* Every event that has a name on this machine. */
#pragma once

#include "events/spec.h"

struct unit_mask {
	const char *name;
	const char *description;
	uint64_t value;
	bool is_default;
};

struct catalog_entry {
	const char *name;
	const char *alias; /* or NULL */
	const char *description;
	enum event_kind kind;
	GArray *unit_masks; /* or NULL */
};

struct catalog {
	GArray *entries;
	GStringChunk *texts;
};

void catalog_init(struct catalog *catalog);
void catalog_deinit(struct catalog *catalog);

/* For the sources of events. The name is copied; other text must last. */
void catalog_add(struct catalog *catalog, struct catalog_entry entry);

/* Up to three names like `name`, as "a, b or c". May be empty. */
char *catalog_suggest(const char *name);
