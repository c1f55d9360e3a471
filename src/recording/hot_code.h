/*
 * Keeps the machine code of sampled functions in the profile, so that it can be disassembled
 * without the binary. Code is bulky, so the hottest functions go first, within a budget that grows
 * with the number of samples.
 */
#pragma once

#include "recording/modules.h"

struct hot_code;
struct hot_code *hot_code_new(struct profile *profile, const struct modules *modules);
void hot_code_free(struct hot_code *code);

/* A namer_listener, whose context is a struct hot_code. */
void hot_code_set_bounds(void *context, uint32_t location, uint64_t start, uint64_t end);

void hot_code_count(struct hot_code *code, uint32_t location);

/* Stores the functions that are clearly hot by now, or at the end all that fit. */
void hot_code_store(struct hot_code *code, bool is_end);
