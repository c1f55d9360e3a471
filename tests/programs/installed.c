/* Something for each engine to find, built against an installed tally.h. */
#include <stdlib.h>
#include <tally.h>

#include "spin.h"

static FRAME void allocate(void **block)
{
	*block = malloc(12345);
}

int main(int argc, char **argv)
{
	void *block;
	allocate(&block);
	tally_mark("full");
	free(block);
	if (argc == 1)
		spin(100);
	return 0;
}
