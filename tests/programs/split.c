/* Spends 200 ms in one function: 60%, 30% and 10% of it under three callers. */
#include "spin.h"

FRAME void sixty(void)
{
	spin(12);
}

FRAME void thirty(void)
{
	spin(6);
}

FRAME void ten(void)
{
	spin(2);
}

FRAME int main(void)
{
	for (int round = 0; round < 10; round++) {
		sixty();
		thirty();
		ten();
	}
	return 0;
}
