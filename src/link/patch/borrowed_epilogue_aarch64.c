#include "link/patch/borrowed_epilogue.h"

/* Compilers put a frame's saved registers below its variables, so no rules fit the hook's frame. */
const char *borrowed_epilogue_obstacle(void)
{
	return "on AArch64, --allocator needs a program that is dynamically linked with glibc";
}

uint64_t borrowed_epilogue_find(const struct image_file *file)
{
	return 0;
}
