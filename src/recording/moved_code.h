/*
 * Code that a program has copied onto huge pages, at the address where its file had it. The kernel
 * then knows nothing of the file. What is left is the file's other mappings nearby, or that it is
 * the program; either tells where its code belongs, and the bytes there confirm it.
 */
#pragma once

#include <glib.h>

#include "os/mapped_file.h"

/* By its looks alone. A smaller copy is possible too, but so is generated code. */
bool moved_code_has_huge_pages(const struct map_event *event);

/*
 * Whether moved_code_restore() is worth its cost, which is that of reading the process's mappings.
 * `small_count` is the caller's for one process, and starts at 0.
 */
bool moved_code_is_worth_a_look(const struct map_event *event, unsigned *small_count);

/* If `event` is of such code, makes it that of the file, whose path then lies in `paths`. */
bool moved_code_restore(struct map_event *event, GStringChunk *paths);
