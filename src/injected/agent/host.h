/*
 * What differs between the agent's two builds. preload.c has these functions for the library that
 * the loader preloads, and freestanding/boot.c for the one that the recorder maps by itself.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "injected/agent/layout.h"

/* Before each joining. Fails if there is no recorder to join. */
bool host_prepare(void);

/* After it, with the lock held. */
void host_start(void);

/* To be told of all memory that is this process's alone. */
void host_note_mapping(void *memory, size_t size);
void host_note_unmapping(void *memory);

/* The loader is calling calloc(). Takes off `size` what it asks for only because we are there. */
void host_notice_calloc(size_t *size, size_t each);

/* The loader's record of the library, or NULL. */
const void *host_library_at(uint64_t address);

/* The call-frame information for the code at `address`. Only the preloaded one needs no lock. */
bool host_find_tables(uint64_t address, struct unwind_tables *tables);
