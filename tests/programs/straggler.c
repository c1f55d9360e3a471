/* Leaves a child that sleeps until its parent has gone, and then has a little work left. */
#include <unistd.h>

#include "spin.h"

int main(void)
{
	int ends[2];
	char byte;
	if (pipe(ends))
		return 1;
	if (fork())
		return usleep(30000);
	close(ends[1]);
	if (!read(ends[0], &byte, 1))
		spin(10);
}
