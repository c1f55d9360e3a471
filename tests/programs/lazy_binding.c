/* Allocates while the loader binds a call. Build as a library with -DLIBRARY, and link with that.
 */
#include "heap.h"

void bound_late(void);

#ifdef LIBRARY
static void chosen(void)
{
}

static FRAME void (*choose(void))(void)
{
	used(malloc(100));
	return chosen;
}

void bound_late(void) __attribute__((ifunc("choose")));
#else
static FRAME void calls(void)
{
	bound_late();
}

FRAME int main(void)
{
	calls();
	return 0;
}
#endif
