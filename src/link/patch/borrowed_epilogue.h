/*
 * A program's unwinder knows only the images that its loader knows, so it would stop at a frame of
 * the mapped agent, and an exception would end the program. A function that may throw is therefore
 * made to return through the epilogue of some function of the C library, whose unwind rules happen
 * to describe the hook's frame. See saved_registers_call().
 */
#pragma once

#include "symbols/image_file.h"

/* NULL, or why there is none on this processor. */
const char *borrowed_epilogue_obstacle(void);

/* The image's own address of the first pop of such an epilogue, or 0. */
uint64_t borrowed_epilogue_find(const struct image_file *file);
