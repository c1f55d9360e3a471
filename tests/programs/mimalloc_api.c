/* Calls an allocator by its own names, and keeps 80 MiB in grow_cache(). */
#include <string.h>

void *mi_malloc(size_t size);

__attribute__((noinline)) void grow_cache(void)
{
	for (int i = 0; i < 80 * 256; i++)
		memset(mi_malloc(4096), 1, 4096);
}

int main(void)
{
	grow_cache();
	return 0;
}
