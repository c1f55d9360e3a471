/*
 * What lies at an address of a counted process: a global, a block, a mapping or a stack. Blocks of
 * one size that were allocated by the same calls are one object.
 */
#pragma once

#include "count/log.h"
#include "injected/translator/sharing_layout.h"

struct shared_objects;
struct shared_objects *shared_objects_new(const struct known_log *log);
void shared_objects_free(struct shared_objects *objects);

void shared_objects_add_thread(struct shared_objects *objects, uint32_t tid, uint32_t row);
void shared_objects_add_frame(struct shared_objects *objects, struct open_frame frame);

struct object_place {
	uint32_t object; /* never 0 */
	uint64_t start;
};

/* `block` is the one around the address, or NULL. */
struct object_place shared_objects_find(struct shared_objects *objects, uint64_t address,
					const struct block_description *block);

/* Returns its row in the profile. */
uint32_t shared_objects_store(struct shared_objects *objects, uint32_t id);

/* What DWARF calls the bytes between two offsets, or NULL. The caller frees it. */
char *shared_objects_field(struct shared_objects *objects, uint32_t id, uint64_t start,
			   uint64_t end);
