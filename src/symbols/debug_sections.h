/* Readies the sections of an ELF file for libdw, at a fraction of what libdw would spend on them.
 */
#pragma once

#include "symbols/image_file.h"

/* Returns the buffers that `elf` now refers to; they must outlast it. */
GPtrArray *debug_sections_prepare(Elf *elf);
