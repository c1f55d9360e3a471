/* The agent's part in getting patches, which patch_layout.h describes. */
#pragma once

#include "injected/agent/patch_layout.h"

extern struct patch_table patch_table;

/* The patch whose code is at `address`, or NULL. */
const struct patch *patches_at(uint64_t address);

/*
 * Has the recorder patch the code that is mapped at `address`, or with 0 all that it has not looked
 * at. No thread may have entered that code yet. This is for thread_run() and for joining.
 */
void patches_request(uint64_t address);
