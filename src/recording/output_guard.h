/*
 * Puts a recorder's file back if the profiled program deletes it, removes its folder, or writes
 * over it. A deleted file can still be read through our descriptor. Against overwriting there is a
 * copy in memory, as long as the file is small.
 */
#pragma once

#include "recording/output_file.h"

struct output_guard;

/* For a file that is published. It keeps its descriptor's number when it is put back. */
struct output_guard *output_guard_new(struct output_file *file);
void output_guard_free(struct output_guard *guard);

/* Each write to the file comes between these. */
void output_guard_before_write(struct output_guard *guard);
void output_guard_after_write(struct output_guard *guard);

/* Once the program has ended, and so cannot trip over a folder that comes back. */
bool output_guard_conclude(struct output_guard *guard, GError **error);
