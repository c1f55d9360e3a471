/* A unit with a huge table of lines, to be linked many times. Each copy allocates once at start. */
#include <stdlib.h>

#ifndef LINE
#define LINE 100
#endif

static __attribute__((used)) void never_called(void)
{
	__asm__ volatile(".rept 150000\n.loc 1 1 1\nnop\n.loc 1 1 2\nnop\n.endr");
}

__attribute__((weak)) int main(void)
{
	return 0;
}

#line LINE
static __attribute__((constructor)) void allocate(void)
{
	free(malloc(1));
}
