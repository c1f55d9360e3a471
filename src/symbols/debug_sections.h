/* Readies the sections of an ELF file for libdw, at a fraction of what libdw would spend on them.
 */
#pragma once

#include "symbols/image_file.h"

/* Returns the buffers that `elf` now refers to; they must outlast it. */
GPtrArray *debug_sections_prepare(Elf *elf);

/* libdw trusts the last string of a section to end. Call this once it has opened `elf`. */
void debug_sections_end_strings(Elf *elf);

/* Takes a section's content from libdw, even after it has opened `elf`. */
void debug_sections_empty(Elf *elf, const char *name);
