/* A program with an allocator of its own, which no preloaded one can replace. */
#include <string.h>

static _Alignas(16) char arena[1 << 20];
static size_t taken;

void *malloc(size_t size)
{
	void *block = arena + taken;
	taken += (size + 15) & -16;
	return block;
}

void *calloc(size_t count, size_t each)
{
	return malloc(count * each);
}

void *realloc(void *old, size_t size)
{
	return old ? memmove(malloc(size), old, size) : malloc(size);
}

void free(void *block)
{
}

int main(void)
{
	return !strdup("text");
}
