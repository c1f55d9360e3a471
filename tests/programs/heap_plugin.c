/* A library whose function NAME has a frame of SIZE bytes, and allocates as many. */
#include "heap.h"

#ifndef NAME
#define NAME work
#define SIZE 200
#endif

static FRAME void NAME(void)
{
	char frame[SIZE];
	used(frame);
	used(malloc(SIZE));
}

FRAME void run(void)
{
	NAME();
}
