/* Usage: named [MILLISECONDS]. Spins under a function called NAME, as a program or a library. */
#include <stdlib.h>

#include "spin.h"

#ifndef NAME
#define NAME work
#endif

static INLINED void inlined(int milliseconds)
{
	spin(milliseconds);
}

static FRAME void NAME(int milliseconds)
{
	inlined(milliseconds);
}

FRAME int main(int argc, char **argv)
{
	NAME(argc > 1 ? atoi(argv[1]) : 100);
	return 0;
}
