/* Allocates argv[1] bytes after a mark, which comes later in each run than in the one before. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "../../include/tally.h"

static void *volatile block;

int main(int argc, char **argv)
{
	int turns = open("turns", O_WRONLY | O_CREAT | O_APPEND, 0666);
	if (argc != 2 || write(turns, ".", 1) != 1)
		return 2;
	usleep(20000 * lseek(turns, 0, SEEK_CUR));
	block = malloc(50000);
	tally_mark("middle");
	block = malloc(atol(argv[1]));
	return 0;
}
