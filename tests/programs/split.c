/*
 * Spends 20 ms, times argv[1], in one function: 60%, 30% and 10% of it under three callers. It does
 * that argv[2] times, or else ten.
 */
#include <stdlib.h>

#include "spin.h"

static int scale = 1;

FRAME void sixty(void)
{
	spin(12 * scale);
}

FRAME void thirty(void)
{
	spin(6 * scale);
}

FRAME void ten(void)
{
	spin(2 * scale);
}

FRAME int main(int argc, char **argv)
{
	if (argc > 1)
		scale = atoi(argv[1]);
	for (int rounds = argc > 2 ? atoi(argv[2]) : 10; rounds > 0; rounds--) {
		sixty();
		thirty();
		ten();
	}
	return 0;
}
