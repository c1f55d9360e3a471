/* Fails unless all of its memory, of which there is little, can be locked. */
#include <stdlib.h>
#include <sys/mman.h>

void *volatile keep;

int main(void)
{
	keep = malloc(1);
	return mlockall(MCL_CURRENT | MCL_FUTURE) || !(keep = malloc(200000));
}
